package cron

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"

	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// The marks that existing crontabs hold.
const (
	managedMark    = "# Lines below here are managed by Salt, do not edit"
	identifierMark = "SALT_CRON_IDENTIFIER:"
	disabledMark   = "#DISABLED#"
)

// job is one command of a crontab.
type job struct {
	when       []string // five fields, or one such as @reboot
	command    string
	identifier string
	comment    string
	disabled   bool
	// written has the lines that the job was read from, which are kept until it is changed.
	written []string
}

func (j job) special() bool { return len(j.when) == 1 }

func (j job) lines() []string {
	if j.written != nil {
		return j.written
	}
	head := j.comment
	if j.identifier != "" {
		head = strings.TrimPrefix(head+" "+identifierMark+j.identifier, " ")
	}
	all := lines.Split(head)
	for i, line := range all {
		all[i] = "# " + line
	}
	line := strings.Join(j.when, " ") + " " + j.command
	if j.disabled {
		line = disabledMark + line
	}
	return append(all, line)
}

// table is a crontab. Like Salt it writes the variables first, then the timed jobs, then the special ones.
type table struct {
	byHand []string // all above the mark
	env    []string
	jobs   []job
	rest   []string // what follows the last job
}

func parseTable(text string) *table {
	all := lines.Split(text)
	mark := slices.IndexFunc(all, func(line string) bool { return strings.TrimSpace(line) == managedMark })
	if mark < 0 {
		return &table{byHand: all}
	}
	t := &table{byHand: all[:mark:mark]}
	for _, line := range all[mark+1:] {
		if _, _, ok := parseVariable(line); ok {
			t.env = append(t.env, line)
		} else if j, ok := parseJob(line, t.rest); ok {
			t.jobs, t.rest = append(t.jobs, j), nil
		} else {
			t.rest = append(t.rest, line)
		}
	}
	return t
}

func parseVariable(line string) (name, text string, ok bool) {
	name, text, ok = strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	return name, strings.TrimSpace(text), ok && name != "" && !strings.ContainsAny(name, " \t#@")
}

// parseJob reads a line, with the comments above it.
func parseJob(line string, above []string) (j job, ok bool) {
	j.command, j.disabled = strings.CutPrefix(strings.TrimSpace(line), disabledMark)
	count := 5
	if strings.HasPrefix(j.command, "@") {
		count = 1
	}
	fields := strings.Fields(j.command)
	if len(fields) <= count || fields[0][0] == '#' {
		return j, false
	}
	j.when, j.written = fields[:count], append(above, line)
	for _, field := range j.when {
		j.command = strings.TrimSpace(j.command)[len(field):]
	}
	j.command = strings.TrimSpace(j.command)
	var comments []string
	for _, line := range above {
		if comment, ok := strings.CutPrefix(line, "#"); ok {
			comment, id, marked := strings.Cut(comment, identifierMark)
			if comments = append(comments, comment); marked {
				j.identifier = strings.TrimSpace(id)
			}
		}
	}
	j.comment = tidyComment(strings.Join(comments, "\n"))
	return j, true
}

// tidyComment gives a comment as it reads back from a crontab.
func tidyComment(comment string) string {
	all := lines.Split(comment)
	for i, line := range all {
		all[i] = strings.TrimSpace(line)
	}
	return strings.TrimSpace(strings.Join(all, "\n"))
}

func (t *table) String() string {
	all := slices.Concat(t.byHand, []string{managedMark}, t.env)
	for _, special := range []bool{false, true} {
		for _, j := range t.jobs {
			if j.special() == special {
				all = append(all, j.lines()...)
			}
		}
	}
	return lines.Join(append(all, t.rest...))
}

// find goes by the identifier, and for a job that has none by the command.
func (t *table) find(identifier, command string) int {
	if i := slices.IndexFunc(t.jobs, func(j job) bool { return identifier != "" && j.identifier == identifier }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.jobs, func(j job) bool { return j.identifier == "" && j.command == command })
}

// crontab makes the command. Only root may name a user, even if it is their own name.
func crontab(ctx context.Context, v *host.View, user, action string) ([]string, error) {
	u, err := steps.User(ctx, v, user)
	if u.UID == os.Geteuid() {
		return []string{"crontab", action}, err
	}
	return []string{"crontab", "-u", u.Name, action}, err
}

func read(ctx context.Context, v *host.View, user string) (string, error) {
	argv, err := crontab(ctx, v, user, "-l")
	if err != nil {
		return "", err
	}
	out, err := v.Probe(ctx, argv...)
	if err != nil || out.Code != 0 && strings.Contains(out.Stderr, "no crontab for") {
		return "", err
	}
	return out.Stdout, out.Err()
}

func write(user, text string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		argv, err := crontab(ctx, h.View, user, "-")
		if err != nil {
			return err
		}
		return steps.Feed(text, argv...)(ctx, h)
	}
}

// edit changes a table, and says what it did in Salt's word for that.
type edit func(*table) (string, error)

func unchanged(word string) bool { return word == "present" || word == "absent" }

// editing keeps a minion's jobs from overwriting each other's entries.
type editing struct{ sync.Mutex }

func (e edit) apply(ctx context.Context, h *host.Host, user string) (string, error) {
	lock := host.Part[editing](h.Machine)
	lock.Lock()
	defer lock.Unlock()
	t, word, err := e.try(ctx, h.View, user)
	if err != nil || unchanged(word) {
		return word, err
	}
	return word, write(user, t.String())(ctx, h)
}

func (e edit) try(ctx context.Context, v *host.View, user string) (*table, string, error) {
	text, err := read(ctx, v, user)
	if err != nil {
		return nil, "", err
	}
	t := parseTable(text)
	word, err := e(t)
	return t, word, err
}
