package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
)

// targetFlags are the options that say how to read a target.
type targetFlags struct {
	kind      string
	delimiter string
}

func (in *invocation) targetFlags() *targetFlags {
	t := &targetFlags{kind: "glob"}
	for _, flag := range [][3]string{
		{"pcre", "E", "a regular expression"},
		{"list", "L", "a list of ids, divided by commas"},
		{"grain", "G", "GRAIN:GLOB"},
		{"grain-pcre", "P", "GRAIN:REGEX"},
		{"pillar", "I", "KEY:GLOB in the pillar"},
		{"pillar-pcre", "J", "KEY:REGEX in the pillar"},
		{"ipcidr", "S", "an address or a subnet"},
		{"nodegroup", "N", "a nodegroup"},
		{"range", "R", "a range expression"},
		{"compound", "C", "a compound expression"},
	} {
		in.flags.BoolFuncP(flag[0], flag[1], "the target is "+flag[2], func(string) error {
			t.kind = strings.ReplaceAll(flag[0], "-", "_")
			return nil
		})
	}
	in.flags.StringVar(&t.delimiter, "delimiter", ":", "what divides the keys of a grain or pillar target")
	return t
}

func (t *targetFlags) request(target string) bus.Publish {
	request := bus.Publish{Target: target, TargetType: t.kind, Delimiter: t.delimiter, SudoUser: os.Getenv("SUDO_USER")}
	if t.kind == "list" {
		request.Target = value.ListOf(strings.FieldsFunc(target, func(r rune) bool { return r == ',' || r == ' ' }))
	}
	return request
}

// jobFieldFlags declares the options that add a field to a job, and returns where those fields will be.
func (in *invocation) jobFieldFlags() *value.Dict {
	fields := value.NewDict()
	for _, flag := range [][3]string{
		{"metadata", "metadata", "data to attach to the job and its returns"},
		{"return", "ret", "returners that get the return, divided by commas"},
		{"return-config", "ret_config", "the profile of their options"},
		{"return-kwargs", "ret_kwargs", "a dict of their options"},
	} {
		in.flags.Func(flag[0], flag[2], func(word string) error {
			fields.Put(flag[1], module.ParseWord(word))
			return nil
		})
	}
	return fields
}

func runSalt(ctx context.Context, in *invocation) error {
	flags := in.configFlags()
	target := in.targetFlags()
	view := in.jobViewFlags(flags.outputFlags())
	batch := in.batchFlags()
	login := in.authFlags()
	timeout := in.flags.Float64P("timeout", "t", 0, "seconds for a minion to take the job; one that is running is waited for")
	async := in.flags.Bool("async", false, "print the job id, and do not wait")
	subset := in.flags.Int("subset", 0, "run on only so many of the minions, picked at random")
	preview := in.flags.Bool("preview-target", false, "list the minions that the target selects, and run nothing")
	extra := in.jobFieldFlags()
	noParse := in.flags.StringSlice("no-parse", nil, "keywords whose values stay text")
	separator := in.flags.String("args-separator", ",", "the word between the arguments of several functions")
	showDocs := in.flags.BoolP("doc", "d", false, "show the documentation of a module or function")
	words, err := in.parse()
	switch {
	case err != nil:
		return err
	case *showDocs && len(words) < 2:
		words = append([]string{"*", "sys.doc"}, words...)
	case *showDocs:
		words = slices.Insert(words, 1, "sys.doc")
	case *preview && len(words) == 1:
		words = append(words, "test.ping")
	case len(words) < 2:
		return in.usageError("name a target and a function")
	}
	request := target.request(words[0])
	request.Timeout, request.Async, request.Subset, request.Preview = time.Duration(*timeout*float64(time.Second)), *async, *subset, *preview
	request.Extra = extra
	if request.Fun, request.Arg, err = parseCall(words[1], words[2:], *separator, *noParse); err != nil {
		return in.usageError("%v", err)
	}
	cfg, err := flags.load(config.Master)
	if err != nil {
		return err
	}
	if err := batch.apply(cfg, &request); err != nil {
		return in.usageError("%v", err)
	}
	if request.As, err = login.credentials(ctx, cfg); err != nil {
		return err
	}
	if err := view.open(cfg); err != nil {
		return err
	}
	return view.follow(ctx, cfg, request)
}

// parseCall reads one function, or several divided by commas, with their arguments.
func parseCall(fun string, words []string, separator string, noParse []string) (any, []any, error) {
	funs := strings.Split(fun, ",")
	if len(funs) == 1 {
		return fun, module.ParseWords(words, noParse).Pack().Items, nil
	}
	groups := [][]string{nil}
	for _, word := range words {
		// A separator may also stand inside a word, as in `a,b`.
		for i, part := range strings.Split(word, separator) {
			if i > 0 {
				groups = append(groups, nil)
			}
			if part != "" {
				groups[len(groups)-1] = append(groups[len(groups)-1], part)
			}
		}
	}
	if len(words) > 0 && len(groups) != len(funs) {
		return nil, nil, fmt.Errorf("%d functions need %d groups of arguments, divided by %q", len(funs), len(funs), separator)
	}
	args := make([]any, len(funs))
	for i, group := range append(groups, make([][]string, len(funs))...)[:len(funs)] {
		args[i] = module.ParseWords(group, noParse).Pack()
	}
	return value.ListOf(funs), args, nil
}

// publish sends a job, and passes on its progress.
func publish(ctx context.Context, cfg *config.Config, request bus.Publish, handle func(bus.Progress) error) error {
	client, err := bus.DialLocal(ctx, cfg.SockDir)
	if err != nil {
		return err
	}
	defer client.Close()
	for news, err := range bus.Watch[bus.Progress](ctx, client, request.Verb(), request) {
		if errors.Is(err, bus.ErrNoMatch) {
			return exitError{exitNoMatch, errors.New("No minions matched the target. No command was sent, no jid was assigned.")} //nolint:staticcheck // scripts look for Salt's words
		}
		if err == nil {
			err = handle(news)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
