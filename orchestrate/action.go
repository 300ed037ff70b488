package orchestrate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
)

// TargetArgs say which minions a step is for.
type TargetArgs struct {
	Name        string        `arg:"name,required" doc:"the step's name; for salt.function, the function"`
	Target      any           `arg:"tgt,required" doc:"the minions"`
	Type        string        `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
	Subset      int           `arg:"subset" doc:"use only so many of them, picked at random"`
	FailMinions []string      `arg:"fail_minions,commas" doc:"minions whose failure does not count"`
	Timeout     time.Duration `arg:"timeout" doc:"how long a minion has to take the job; one that is running is waited for"`
	Returner    string        `arg:"ret" doc:"returners for the minions to use"`
	RetConfig   string        `arg:"ret_config" doc:"an alternative config of those returners"`
	RetKwargs   *value.Dict   `arg:"ret_kwargs" doc:"options of those returners"`
}

// StateArgs say which states to apply.
type StateArgs struct {
	Highstate  bool        `arg:"highstate" doc:"apply the highstate"`
	Top        string      `arg:"top" doc:"apply the highstate of this top file"`
	SLS        []string    `arg:"sls,commas" doc:"apply these SLS files"`
	SaltEnv    string      `arg:"saltenv" doc:"the environment of the files"`
	Pillar     *value.Dict `arg:"pillar" doc:"data to merge over each minion's pillar"`
	PillarEnv  string      `arg:"pillarenv" doc:"the environment of the pillar"`
	Exclude    any         `arg:"exclude" doc:"SLS files or IDs to leave out"`
	Concurrent bool        `arg:"concurrent" doc:"run beside a state run under way"`
	Queue      any         `arg:"queue" doc:"wait for a state run under way; the default if a reaction started the orchestration"`
}

// CallArgs are the arguments of an execution function.
type CallArgs struct {
	Arg   argList     `arg:"arg" doc:"positional arguments; one of the form key=value is a keyword"`
	Kwarg *value.Dict `arg:"kwarg" doc:"keyword arguments"`
}

// argList is a list, or as in Salt a text to split into words.
type argList []any

// ParseArg implements [module.Parser].
func (l *argList) ParseArg(v any) error {
	if text, ok := v.(string); ok {
		v = value.ListOf(strings.Fields(text))
	}
	*l = value.OneOrMany(v)
	return nil
}

// action is what minions are asked to do.
type action struct {
	fun    string
	args   module.Args
	states bool
}

var errNoStates = errors.New("there is nothing to apply: give sls, top or highstate")

func (a StateArgs) given() bool { return a.Highstate || a.Top != "" || len(a.SLS) > 0 }

// action queues the run, unless it says otherwise, if a reaction is its cause.
func (a StateArgs) action(test *bool, reacting bool) action {
	named := value.NewDict()
	act := action{fun: "state.highstate", args: module.Args{Named: named}, states: true}
	switch {
	case a.Highstate:
	case a.Top != "":
		act.fun, act.args.Positional = "state.top", []any{a.Top}
	default:
		act.fun, act.args.Positional = "state.sls", []any{strings.Join(a.SLS, ",")}
	}
	if test != nil {
		named.Set("test", *test)
	}
	for key, v := range value.NewDict("pillar", a.Pillar, "pillarenv", a.PillarEnv, "saltenv", a.SaltEnv, "exclude", a.Exclude).All() {
		if value.Truth(v) {
			named.Put(key, v)
		}
	}
	if a.Queue == nil {
		a.Queue = reacting && !a.Concurrent
	}
	named.Set("queue", a.Queue).Set("concurrent", a.Concurrent)
	return act
}

// functionAction reads key=value words here, as a Salt minion would, since a native one never reads text again.
func (s *step) functionAction(fun string, a CallArgs) action {
	args := module.Args{Named: value.NewDict()}
	for _, item := range a.Arg {
		word, _ := item.(string)
		name, text, isKeyword := module.SplitKeyword(word)
		switch {
		case !isKeyword || !s.authored(name+"="):
			args.Positional = append(args.Positional, item)
		case s.authored(word):
			args.Named.Put(name, module.ParseWord(text))
		default:
			args.Named.Put(name, text)
		}
	}
	args.Named.Update(a.Kwarg)
	return action{fun: fun, args: args}
}

func (s *step) request(a TargetArgs, act action, target minions.Target, to minions.Selection) jobs.Request {
	extra := value.NewDict()
	for key, v := range value.NewDict("ret", a.Returner, "ret_config", a.RetConfig, "ret_kwargs", a.RetKwargs).All() {
		if value.Truth(v) {
			extra.Put(key, v)
		}
	}
	return jobs.Request{
		Target: target, Selection: &to, Fun: act.fun, Arg: act.args.Pack(), Extra: extra, User: s.User,
		Timeout: a.Timeout, Patient: true, Reaction: s.reacting(),
	}
}

// unknown reports whether nobody can tell what a minion did with its job.
func unknown(e jobs.Ending) bool { return e.Interrupted || e.Fate == jobs.LostContact }

// failure says in a line why a minion failed, or returns "" if it did not.
func (a action) failure(e jobs.Ending) string {
	switch {
	case e.Fate == jobs.NeverReceived:
		return "it is not connected"
	case e.Fate == jobs.LostContact:
		return "contact with it was lost, and what it did is unknown"
	case e.Interrupted:
		return "it stopped during the job, and what it did is unknown"
	case a.states:
		return failureOfStates(e.Return, e.Retcode)
	case e.Failed():
		return strings.TrimSuffix(fmt.Sprintf("%s exited with %d: %s", a.fun, e.Retcode, brief(e.Return)), ": ")
	case e.Return == false:
		return a.fun + " returned False"
	}
	return ""
}

func failureOfStates(returned any, retcode int) string {
	states, isRun := returned.(*value.Dict)
	if !isRun {
		return cmp.Or(brief(strings.Join(value.Strings(returned), " ")), "no states were run")
	}
	var first *value.Dict
	for _, result := range states.All() {
		result, _ := result.(*value.Dict)
		if result.Get("result") == false && (first == nil || result.Int("__run_num__") < first.Int("__run_num__")) {
			first = result
		}
	}
	switch {
	case first != nil:
		return cmp.Or(first.Text("__id__"), first.Text("name")) + ": " + brief(first.Get("comment"))
	case retcode != 0:
		return fmt.Sprintf("the state run exited with %d", retcode)
	}
	return ""
}

// brief is the beginning of a value, on one line.
func brief(v any) string {
	return strings.Join(strings.Fields(fmt.Sprintf("%.200s", value.Str(v))), " ")
}

func changedAnything(run any) bool {
	states, _ := run.(*value.Dict)
	for _, result := range states.All() {
		if result, _ := result.(*value.Dict); value.Truth(result.Get("changes")) {
			return true
		}
	}
	return false
}

// returnOf is what stands for a minion in a step's changes: as in Salt, False for one that did not return.
func returnOf(e jobs.Ending) any {
	if e.Fate != jobs.Returned {
		return false
	}
	return e.Return
}
