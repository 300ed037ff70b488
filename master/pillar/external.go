package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

const commandTimeout = 10 * time.Minute

// Source is an ext_pillar source. It gets what follows its name in the option, and the pillar so far, which it
// must not change. It returns nil if it has nothing to say.
type Source func(ctx context.Context, run *Run, settings any, pillar *value.Dict) (*value.Dict, error)

func builtInSources() map[string]Source {
	return map[string]Source{
		"cmd_json":  command(value.ParseJSON),
		"cmd_yaml":  command(parseYAML),
		"file_tree": fromFileTree,
		"git":       fromGit,
		"http_json": web(value.ParseJSON),
		"http_yaml": web(parseYAML),
	}
}

type parser func(file, text string) (any, error)

func parseYAML(file, text string) (any, error) { return value.ParseYAML(file, text, false) }

func parseMapping(parse parser, text string) (*value.Dict, error) {
	data, err := parse("its output", text)
	return asMapping("its output", data, err)
}

func (r *Run) addExternal(ctx context.Context, pillar *value.Dict) error {
	for _, entry := range r.External {
		for name, settings := range entry.All() {
			if slices.Contains(r.Exclude, name) {
				continue
			}
			source := r.Sources[name]
			if r.functions.Claimed(module.PillarSource, name) {
				source = r.usersOwn(name, source)
			}
			if source == nil {
				return &partError{"ext_pillar '" + name + "'", errors.New("natron does not support this source")}
			}
			data, err := source(ctx, r, settings, pillar)
			if err != nil {
				return &partError{"ext_pillar '" + name + "'", err}
			}
			r.merge(pillar, data)
		}
	}
	return nil
}

// usersOwn makes a source of a user's Python. Its settings are keywords if they are a mapping, as in Salt.
func (r *Run) usersOwn(name string, builtIn Source) Source {
	f, err := r.functions.Lookup(module.PillarSource, name+".ext_pillar")
	if err != nil && builtIn != nil && !r.functions.Overlay().Hides(module.PillarSource, name) {
		return builtIn
	}
	return func(ctx context.Context, run *Run, settings any, pillar *value.Dict) (*value.Dict, error) {
		if err != nil {
			return nil, err
		}
		args := module.Positional(run.Host.Config.ID, pillar)
		if items, isList := value.Items(settings); isList {
			args.Positional = append(args.Positional, items...)
		} else if args.Named, _ = settings.(*value.Dict); args.Named == nil {
			args.Positional = append(args.Positional, settings)
		}
		ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("it ran for more than %s", commandTimeout))
		defer cancel()
		result, err := f.Call(ctx, run.Host, args)
		return asMapping("what it returns", result.Value, err)
	}
}

func asMapping(what string, data any, err error) (*value.Dict, error) {
	found, ok := data.(*value.Dict)
	if err == nil && !ok && value.Truth(data) {
		err = fmt.Errorf("%s must be a mapping, not a %s", what, value.TypeName(data))
	}
	return found, err
}

// command makes a source of a shell command's output. In the command, %s stands for the minion's id.
func command(parse parser) Source {
	return func(ctx context.Context, run *Run, settings any, _ *value.Dict) (*value.Dict, error) {
		line, err := commandLine(settings, run.Host.Config.ID)
		if err != nil {
			return nil, err
		}
		out, err := run.Host.ProbeWith(ctx, host.Command{Argv: []string{"/bin/sh", "-c", line}, Timeout: commandTimeout})
		if err != nil || out.Code != 0 {
			out.Stdout = "" // it may be the secrets that were asked for
			return nil, cmp.Or(err, out.Err())
		}
		return parseMapping(parse, out.Stdout)
	}
}

func commandLine(settings any, id string) (string, error) {
	if named, ok := settings.(*value.Dict); ok {
		settings = named.Get("command")
	}
	var lines []string
	if err := module.Convert(&lines, settings); err != nil || len(lines) != 1 {
		return "", errors.New("it takes one command")
	}
	// The minion chose its id, and no one way of quoting is safe wherever %s may stand.
	isSyntax := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@+:", r)
	}
	if strings.Contains(lines[0], "%s") && (strings.ContainsFunc(id, isSyntax) || strings.IndexAny(id, "-.") == 0) {
		return "", errors.New("the minion's id is not safe to put into a shell command")
	}
	return strings.ReplaceAll(lines[0], "%s", id), nil
}
