//go:build unix

package returners

import "log/syslog"

func writeSyslog(priority int, tag, text string) error {
	writer, err := syslog.New(syslog.Priority(priority), tag)
	if err != nil {
		return err
	}
	defer writer.Close()
	_, err = writer.Write([]byte(text))
	return err
}
