package cron

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/minion/modules/internal/lines"
)

type timing struct {
	Minute   string `arg:"minute,word" default:"*" doc:"a field of crontab(5), or random, or a range to choose from such as 10:30"`
	Hour     string `arg:"hour,word" default:"*" doc:"as minute"`
	DayMonth string `arg:"daymonth,word" default:"*" doc:"as minute"`
	Month    string `arg:"month,word" default:"*" doc:"as minute"`
	DayWeek  string `arg:"dayweek,word" default:"*" doc:"as minute"`
}

type remarks struct {
	Disabled bool    `arg:"commented" doc:"keep the entry, but commented out"`
	Comment  *string `arg:"comment" doc:"text for above the entry; by default that is left alone"`
}

// fields settles the five fields. One that is to be random keeps its present value, if that will do.
func (t timing) fields(have []string) ([]string, error) {
	fields := []string{t.Minute, t.Hour, t.DayMonth, t.Month, t.DayWeek}
	for i, bounds := range [][2]int{{0, 59}, {0, 23}, {1, 28}, {1, 12}, {0, 6}} {
		low, high := bounds[0], bounds[1]
		if fields[i] = strings.ToLower(cmp.Or(fields[i], "*")); strings.Contains(fields[i], ":") {
			if _, err := fmt.Sscanf(fields[i], "%d:%d", &low, &high); err != nil || low < 0 || low > high || high > 59 {
				return nil, fmt.Errorf("'%s' is no range such as 10:30", fields[i])
			}
		} else if fields[i] != "random" {
			continue
		}
		wasRandom := fields[i] == "random"
		if fields[i] = strconv.Itoa(low + rand.N(high-low+1)); len(have) == len(fields) {
			if n, err := strconv.Atoi(have[i]); wasRandom && have[i] != "*" || err == nil && low <= n && n <= high {
				fields[i] = have[i]
			}
		}
	}
	return fields, nil
}

// setJob adds or updates a job. Special, if given, replaces the timing.
func setJob(command, identifier, special string, when timing, r remarks) edit {
	return func(t *table) (word string, err error) {
		want := job{when: []string{special}, command: strings.TrimSpace(command), identifier: strings.TrimSpace(identifier), disabled: r.Disabled}
		if err := module.CheckLine(want.command + want.identifier); err != nil || want.command == "" {
			return "", errors.New("a job's command and its identifier must be one line each")
		}
		var have job
		i := t.find(want.identifier, want.command)
		if i >= 0 {
			have = t.jobs[i]
			have.written = nil
		}
		want.comment = tidyComment(*cmp.Or(r.Comment, &have.comment))
		if special == "" {
			want.when, err = when.fields(have.when)
		} else if special[0] != '@' {
			err = errors.New("'special' must be a word such as @reboot or @daily")
		}
		switch {
		case err != nil || slices.Equal(have.lines(), want.lines()):
			return "present", err
		case i < 0:
			t.jobs = append(t.jobs, want)
			return "new", nil
		}
		t.jobs = append(slices.Delete(t.jobs, i, i+1), want)
		return "updated", nil
	}
}

// removeJob removes a job, if its timing has those of the fields that are given.
func removeJob(command, identifier string, when ...string) edit {
	return func(t *table) (string, error) {
		i := t.find(strings.TrimSpace(identifier), strings.TrimSpace(command))
		for n, field := range when {
			if i >= 0 && field != "" && (len(t.jobs[i].when) != len(when) || t.jobs[i].when[n] != field) {
				i = -1
			}
		}
		if i < 0 {
			return "absent", nil
		}
		t.jobs = slices.Delete(t.jobs, i, i+1)
		return "removed", nil
	}
}

func isVariable(name string) func(string) bool {
	return func(line string) bool {
		found, _, _ := parseVariable(line)
		return found == name
	}
}

func setVariable(name, text string) edit {
	return func(t *table) (string, error) {
		text := cmp.Or(strings.TrimSpace(text), `""`)
		if found, _, ok := parseVariable(name + "=" + text); !ok || found != name {
			return "", fmt.Errorf("%q cannot be the name of a variable", name)
		}
		word := "new"
		if i := slices.IndexFunc(t.env, isVariable(name)); i >= 0 {
			if _, have, _ := parseVariable(t.env[i]); have == text {
				return "present", nil
			}
			word = "updated"
		}
		t.env = lines.Put(t.env, isVariable(name), name+"="+text)
		return word, nil
	}
}

func removeVariable(name string) edit {
	return func(t *table) (string, error) {
		if !slices.ContainsFunc(t.env, isVariable(name)) {
			return "absent", nil
		}
		t.env = slices.DeleteFunc(t.env, isVariable(name))
		return "removed", nil
	}
}
