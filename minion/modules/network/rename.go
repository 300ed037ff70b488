package network

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"natron/minion/host"
)

type renameArgs struct {
	Name string `arg:"hostname,required" doc:"the new name"`
}

func rename(ctx context.Context, h *host.Host, a renameArgs) (bool, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_"
	if a.Name == "" || a.Name[0] == '-' || strings.Trim(strings.ToLower(a.Name), allowed) != "" {
		return false, errors.New("a host name holds only letters, digits, dots, hyphens and underscores")
	}
	facts, err := h.GatherGrains()
	if err != nil {
		return false, err
	}
	old, err := os.Hostname()
	if err != nil {
		return false, err
	}
	if facts.Text("init") == "systemd" {
		err = h.Must(ctx, "hostnamectl", "set-hostname", a.Name)
	} else if err = h.Must(ctx, "hostname", a.Name); err == nil {
		err = h.WriteFile("/etc/hostname", []byte(a.Name+"\n"), host.WriteOptions{Perm: 0o644})
	}
	if err != nil {
		return false, err
	}
	_, err = h.EditFile(ctx, "/etc/hosts", host.WriteOptions{}, func(text string) (string, error) {
		return renamed(text, []string{facts.Text("fqdn"), old}, a.Name), nil
	})
	return err == nil, errors.Join(err, h.RefreshGrains())
}

// renamed replaces the first of the old names on each line of a hosts file, and leaves localhost alone.
func renamed(hosts string, old []string, name string) string {
	var out strings.Builder
	for line := range strings.Lines(hosts) {
		entry, _, _ := strings.Cut(line, "#")
		words := strings.Fields(entry)
		i := slices.IndexFunc(words, func(word string) bool { return slices.Contains(old, word) && !strings.HasPrefix(word, "localhost") })
		if i > 0 {
			words[i] = name
			line = words[0] + "\t" + strings.Join(words[1:], " ") + line[len(strings.TrimRight(entry, " \t\r\n")):]
		}
		out.WriteString(line)
	}
	return out.String()
}
