//go:build !unix

package returners

import "errors"

func writeSyslog(int, string, string) error { return errors.New("this system has no syslog") }
