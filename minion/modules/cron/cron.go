// Package cron manages users' crontabs, through the crontab program. It writes the marks that Salt does, so each
// finds the other's entries, and it drops no line that it does not understand.
package cron

import (
	"context"
	"strings"

	"natron/internal/diff"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// Module lists what package cron offers.
var Module = module.New("cron",
	module.Func("raw_cron", rawCron, "Return a user's crontab as text.", "salt '*' cron.raw_cron root").Harmless(),
	module.Func("list_tab", listTab, "Return a user's crontab in parts.", "salt '*' cron.list_tab root").Alias("ls").Harmless(),
	module.Func("get_entry", getEntry, "Return one job, or False.", "salt '*' cron.get_entry root identifier=backup").Harmless(),
	module.Func("set_job", edited[setJobArgs], "Add or update a job.", "salt '*' cron.set_job root 0 2 '*' '*' '*' /usr/local/bin/backup"),
	module.Func("set_special", edited[setSpecialArgs], "Add or update a job with a time such as @reboot.", "salt '*' cron.set_special root @reboot /usr/bin/warm"),
	module.Func("rm_job", edited[rmJobArgs], "Remove a job.", "salt '*' cron.rm_job root /usr/local/bin/backup").Alias("rm"),
	module.Func("rm_special", edited[rmSpecialArgs], "Remove a job with a time such as @reboot.", "salt '*' cron.rm_special root /usr/bin/warm"),
	module.Func("set_env", edited[setEnvArgs], "Set a variable in a crontab.", "salt '*' cron.set_env root MAILTO ops@example.com"),
	module.Func("rm_env", edited[rmEnvArgs], "Remove a variable from a crontab.", "salt '*' cron.rm_env root MAILTO"),
	steps.State("present", present, "Make sure that a crontab has a job."),
	steps.State("absent", absent, "Make sure that a crontab does not have a job."),
	steps.State("env_present", envPresent, "Make sure that a crontab sets a variable."),
	steps.State("env_absent", envAbsent, "Make sure that a crontab does not set a variable."),
	steps.State("file", file, "Make a whole crontab what a source says.").Refusing("backup"),
)

type owner struct {
	User string `arg:"user,required,line" doc:"whose crontab"`
}

func (o owner) user() string { return o.User }

// edited is the execution function of the edit that its arguments describe.
func edited[A interface {
	user() string
	edit() edit
}](ctx context.Context, h *host.Host, a A) (string, error) {
	return a.edit().apply(ctx, h, a.user())
}

type commandArg struct {
	Command string `arg:"cmd,required" doc:"the command"`
}

type identifierArg struct {
	Identifier string `arg:"identifier,line" doc:"what the job is found by, so that its command can change"`
}

type setJobArgs struct {
	owner
	timing
	commandArg
	remarks
	identifierArg
}

func (a setJobArgs) edit() edit { return setJob(a.Command, a.Identifier, "", a.timing, a.remarks) }

type setSpecialArgs struct {
	owner
	Special string `arg:"special,required,word" doc:"a time such as @reboot or @daily"`
	commandArg
	remarks
	identifierArg
}

func (a setSpecialArgs) edit() edit {
	return setJob(a.Command, a.Identifier, a.Special, timing{}, a.remarks)
}

type rmJobArgs struct {
	owner
	commandArg
	Minute   string `arg:"minute" doc:"only if it has this minute"`
	Hour     string `arg:"hour" doc:"only if it has this hour"`
	DayMonth string `arg:"daymonth" doc:"only if it has this day of the month"`
	Month    string `arg:"month" doc:"only if it has this month"`
	DayWeek  string `arg:"dayweek" doc:"only if it has this day of the week"`
	identifierArg
}

func (a rmJobArgs) edit() edit {
	return removeJob(a.Command, a.Identifier, a.Minute, a.Hour, a.DayMonth, a.Month, a.DayWeek)
}

type rmSpecialArgs struct {
	owner
	commandArg
	Special string `arg:"special" doc:"only if it has this time"`
	identifierArg
}

func (a rmSpecialArgs) edit() edit { return removeJob(a.Command, a.Identifier, a.Special) }

type rmEnvArgs struct {
	owner
	Name string `arg:"name,required,word" doc:"the variable"`
}

func (a rmEnvArgs) edit() edit { return removeVariable(a.Name) }

type setEnvArgs struct {
	rmEnvArgs
	Value string `arg:"value,line" doc:"its value"`
}

func (a setEnvArgs) edit() edit { return setVariable(a.Name, a.Value) }

func rawCron(ctx context.Context, h *host.Host, a owner) (string, error) {
	return read(ctx, h.View, a.User)
}

// Value implements [value.Valuer].
func (j job) Value() any {
	d, keys := value.NewDict(), []string{"minute", "hour", "daymonth", "month", "dayweek"}
	if j.special() {
		keys = []string{"spec"}
	}
	for i, key := range keys {
		d.Set(key, j.when[i])
	}
	d.Set("identifier", nil).Set("cmd", j.command).Set("comment", nil).Set("commented", j.disabled)
	if j.identifier != "" {
		d.Set("identifier", j.identifier)
	}
	if j.identifier+j.comment != "" {
		d.Set("comment", j.comment)
	}
	return d
}

func listTab(ctx context.Context, h *host.Host, a owner) (*value.Dict, error) {
	text, err := read(ctx, h.View, a.User)
	t, jobs, env := parseTable(text), map[bool][]job{}, value.NewList()
	for _, j := range t.jobs {
		jobs[j.special()] = append(jobs[j.special()], j)
	}
	for _, line := range t.env {
		name, text, _ := parseVariable(line)
		env.Append(value.NewDict().Set("name", name).Set("value", text))
	}
	return value.NewDict().Set("pre", t.byHand).Set("crons", jobs[false]).Set("special", jobs[true]).Set("env", env), err
}

func getEntry(ctx context.Context, h *host.Host, a struct {
	owner
	identifierArg
	Command string `arg:"cmd" doc:"the command, if there is no identifier"`
}) (any, error) {
	text, err := read(ctx, h.View, a.User)
	for _, j := range parseTable(text).jobs {
		if a.Identifier != "" && j.identifier == a.Identifier || j.command == a.Command {
			return j, err
		}
	}
	return false, err
}

type entryArgs struct {
	Name string `arg:"name,required" doc:"the command, or the variable"`
	User string `arg:"user,line" default:"root" doc:"whose crontab"`
}

func (a entryArgs) plan(ctx context.Context, v *host.View, e edit) (state.Plan, error) {
	_, word, err := e.try(ctx, v, a.User)
	var todo steps.List
	if err == nil && !unchanged(word) {
		todo.Add("Cron entry "+a.Name, strings.Replace(word, "new", "added", 1), func(ctx context.Context, h *host.Host) error {
			_, err := e.apply(ctx, h, a.User)
			return err
		}).Reports(a.User, a.Name)
	}
	return todo.Plan("Cron %s already %s", a.Name, word), err
}

type jobArgs struct {
	entryArgs
	Identifier module.Optional `arg:"identifier" doc:"what the job is found by, so that its command can change; by default the command"`
	Special    string          `arg:"special,word" doc:"a time such as @reboot or @daily, in place of the five fields"`
}

func (a jobArgs) identifier() string {
	switch id := a.Identifier.Or(false); id {
	case false:
		return a.Name
	case nil:
		return ""
	default:
		return value.Str(id)
	}
}

func present(ctx context.Context, v *host.View, a struct {
	jobArgs
	timing
	remarks
}) (state.Plan, error) {
	return a.plan(ctx, v, setJob(a.Name, a.identifier(), a.Special, a.timing, a.remarks))
}

func absent(ctx context.Context, v *host.View, a jobArgs) (state.Plan, error) {
	return a.plan(ctx, v, removeJob(a.Name, a.identifier(), a.Special))
}

func envPresent(ctx context.Context, v *host.View, a struct {
	entryArgs
	Value string `arg:"value,line" doc:"its value"`
}) (state.Plan, error) {
	return a.plan(ctx, v, setVariable(a.Name, a.Value))
}

func envAbsent(ctx context.Context, v *host.View, a entryArgs) (state.Plan, error) {
	return a.plan(ctx, v, removeVariable(a.Name))
}

type fileArgs struct {
	Source  string `arg:"name,required" doc:"the source of the crontab"`
	User    string `arg:"user,line" default:"root" doc:"whose crontab"`
	Replace bool   `arg:"replace" default:"true" doc:"also replace a crontab that has content"`
	source.Verification
	source.Template
}

func file(ctx context.Context, v *host.View, a fileArgs) (state.Plan, error) {
	have, err := read(ctx, v, a.User)
	if err != nil || have != "" && !a.Replace {
		return state.Unchanged("User %s already has a crontab", a.User), err
	}
	f, err := source.New(ctx, v, a.Source, a.Options(""))
	if err != nil {
		return state.Plan{}, err
	}
	want, err := f.Render(ctx, a.Engine, a.Vars(nil))
	var todo steps.List
	// cron would take a carriage return for a part of the command.
	if want = lines.Join(lines.Split(strings.ReplaceAll(want, "\r\n", "\n"))); want != have {
		todo.Add("The crontab of "+a.User, "replaced", write(a.User, want)).Reports("diff", diff.Unified(have, want))
	}
	return todo.Previewed("The crontab of %s is in the correct state", a.User), err
}
