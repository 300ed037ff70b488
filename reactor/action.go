package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/minions"
	"natron/reactor/rules"
)

// The clients, which say where a reaction's function runs.
const (
	clientLocal  = "local"
	clientRunner = "runner"
	clientWheel  = "wheel"
	clientCaller = "caller"
)

// action is one reaction of a rendered file.
type action struct {
	document
	id          string
	keys        []any // that lead to it
	client, fun string
	order       int
	args        module.Args
	warnings    []string

	// For a job:
	target  minions.Target
	timeout time.Duration
	extra   *value.Dict
}

func (a *action) fault(err error) error {
	return a.faultAt(fmt.Errorf("'%s' (%s): %w", a.id, value.Str(a.keys[1]), err), a.keys...)
}

func (a *action) ignore(key, why string) {
	a.warnings = append(a.warnings, fmt.Sprintf("'%s' in a %s reaction has no effect, %s", key, a.client, why))
}

func (a *action) read(name string, body any, place []int) error {
	it, fun, err := readItems(body, place)
	if err != nil {
		return err
	}
	var dotted bool
	if a.client, a.fun, dotted = strings.Cut(name, "."); !dotted {
		a.fun = fun
	} else if fun != "" {
		return errors.New("an item must be `key: value`")
	}
	if a.client == "cmd" {
		a.client = clientLocal
	}
	if !slices.Contains([]string{clientLocal, clientRunner, clientWheel, clientCaller}, a.client) || !strings.Contains(a.fun, ".") {
		return errors.New("a reaction is local, runner, wheel or caller, and then a function, as in local.state.apply")
	}
	if err := a.readOrder(it.take("order")); err != nil {
		return err
	}
	if a.client == clientLocal {
		if err := a.readJob(it); err != nil {
			return err
		}
	}
	return a.readArgs(it)
}

func (a *action) readOrder(order any) error {
	switch order {
	case nil:
	case "first":
		a.order = math.MinInt32
	case "last":
		a.order = math.MaxInt64
	default:
		if err := module.Convert(&a.order, order); err != nil {
			return fmt.Errorf("'order' %w", err)
		}
	}
	return nil
}

// jobItems are the items that say how a job is sent.
type jobItems struct {
	Target    any           `arg:"tgt,required"`
	Type      string        `arg:"tgt_type" alias:"expr_form"`
	Delimiter string        `arg:"delimiter"`
	Timeout   time.Duration `arg:"timeout"`
}

func (a *action) readJob(it items) error {
	var job jobItems
	if err := module.BindKnown(&job, it.Dict); err != nil {
		return err
	}
	a.target, a.timeout = minions.Target{Expr: job.Target, Type: job.Type, Delimiter: job.Delimiter}, job.Timeout
	if text, isText := job.Target.(string); isText && strings.ContainsAny(text, " \t\n,@:<>()") {
		_, trusted := a.Written(it.places["tgt"]...)
		a.target.Literal = !trusted
	}
	a.extra = it.Pick("ret", "ret_config", "ret_kwargs", "metadata")
	for _, key := range append(a.extra.Keys(), "tgt", "tgt_type", "expr_form", "delimiter", "timeout") {
		it.Delete(key)
	}
	return nil
}

// readArgs takes what is left of the items.
func (a *action) readArgs(it items) (err error) {
	if it.Has("args") {
		err = a.readNewArgs(it.take("args"))
		return cmp.Or(err, a.readRest(it, nil))
	}
	if a.client == clientLocal {
		a.args, err = a.words(it.take("arg"), it.places["arg"])
	} else {
		a.args = module.Args{Positional: value.OneOrMany(it.take("arg")), Named: value.NewDict()}
	}
	var keywords *value.Dict
	if err := module.Convert(&keywords, it.take("kwarg")); err != nil {
		return fmt.Errorf("'kwarg' %w", err)
	}
	a.args.Named.Update(keywords)
	if err != nil || a.client == clientLocal || a.client == clientCaller {
		return cmp.Or(err, a.readRest(it, nil))
	}
	kind, fun, _ := a.onMaster()
	function, err := a.functions.Lookup(kind, fun)
	if err != nil {
		return err
	}
	// As for a state, the ID is the name by default.
	if i := paramOf(function, "name"); i >= len(a.args.Positional) && !a.args.Named.Has("name") {
		a.args.Named.Put("name", a.id)
	}
	return a.readRest(it, function)
}

func paramOf(f *module.Function, name string) int {
	if f == nil {
		return -1
	}
	return slices.IndexFunc(f.Params(), func(p module.Param) bool { return p.Name == name })
}

func (a *action) readNewArgs(args any) error {
	if module.Convert(&a.args.Named, args) == nil {
		return nil
	}
	positional, isList := value.Items(args)
	if a.args.Positional = positional; a.client != clientCaller || !isList { // for which this is the older form
		return errors.New("'args' must be a list of `- key: value`; positional arguments go under `arg`")
	}
	return nil
}

// readRest gives the items to a function that takes its parameters so. Otherwise Salt ignores them.
func (a *action) readRest(it items, function *module.Function) error {
	for key, v := range it.All() {
		switch own := paramOf(function, key) >= 0; {
		case !own && rules.IsKey(key):
			return fmt.Errorf("'%s' belongs to the rule in the master's config, not to a reactor file", key)
		case !own && key == "names":
			return errors.New("natron does not support 'names' in a reaction; use a Jinja loop")
		case !own && key == "name":
		case !own && slices.Contains([]string{"require", "watch", "onchanges", "onfail", "prereq"}, strings.TrimSuffix(key, "_in")):
			a.ignore(key, "since reactions have no requisites; use an orchestration")
		case function != nil:
			a.args.Named.Put(key, v)
		case key == "arg" || key == "kwarg":
			a.ignore(key, "since it has 'args'")
		default:
			a.ignore(key, "as in Salt; the function's arguments go under 'args'")
		}
	}
	return nil
}

// onMaster returns the call for an action that is no job, with arguments that the callee may change.
func (a *action) onMaster() (module.Kind, string, module.Args) {
	args := module.Args{Positional: value.Clone(value.Tuple(a.args.Positional)), Named: value.Clone(a.args.Named.Copy())}
	switch a.client {
	case clientWheel:
		return module.Wheel, a.fun, args
	case clientCaller:
		args.Positional = slices.Insert(args.Positional, 0, any(a.fun))
		return module.Runner, "salt.cmd", args
	}
	return module.Runner, a.fun, args
}

// describe is all that the action does.
func (a *action) describe() *value.Dict {
	d := value.NewDict("fun", a.client+"."+a.fun)
	if a.client == clientLocal {
		d.Set("tgt", a.target.Expr).Set("tgt_type", cmp.Or(a.target.Type, "glob"))
	}
	return d.Set("arg", a.args.Positional).Set("kwarg", a.args.Named)
}
