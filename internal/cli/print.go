package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/term"

	"natron/internal/config"
	"natron/internal/output"
)

// printer shows results as the output options ask.
type printer struct {
	in         *invocation
	outputter  string // the user's choice, which beats a function's own
	file       string
	appendFile bool
	noColor    bool
	forceColor bool
	options    output.Options
	to         io.Writer
}

// outputFlags declares the output options. Call [printer.open] before printing.
func (f *configFlags) outputFlags() *printer {
	p, flags := &printer{in: f.in, to: f.in.stdout}, f.in.flags
	flags.StringVar(&p.outputter, "out", "", "the outputter: nested, highstate, json, yaml, txt, raw, quiet and others")
	flags.Func("out-indent", "spaces for each level; a negative number gives one line", func(text string) error {
		indent, err := strconv.Atoi(text)
		p.options.Indent = &indent
		return err
	})
	flags.StringVar(&p.file, "out-file", "", "write the output to this file")
	flags.BoolVar(&p.appendFile, "out-file-append", false, "add to that file instead of replacing it")
	flags.BoolVar(&p.noColor, "no-color", false, "use no colours")
	flags.BoolVar(&p.forceColor, "force-color", false, "use colours even in a pipe")
	f.option("state-output", "", "state_output", "how to show states: full, terse, mixed, changes or filter")
	flags.Func("state-verbose", "False hides states that changed nothing", func(text string) error {
		verbose, err := strconv.ParseBool(text)
		f.overrides.Set("state_verbose", verbose)
		return err
	})
	return p
}

// open fails now, before anything has run, if the output could not be shown later.
func (p *printer) open(cfg *config.Config) error {
	p.outputter = cmp.Or(p.outputter, cfg.Options.Text("output"))
	if p.outputter != "" {
		if err := output.Check(p.outputter); err != nil {
			return p.in.usageError("%v", err)
		}
	}
	if p.file != "" {
		mode := os.O_TRUNC
		if p.appendFile {
			mode = os.O_APPEND
		}
		file, err := os.OpenFile(p.file, os.O_WRONLY|os.O_CREATE|mode, 0o600)
		if err != nil {
			return err
		}
		p.to = file
	}
	p.options.Config = cfg.Options
	p.options.Color = p.colorFor(p.to)
	return nil
}

func (p *printer) colorFor(stream io.Writer) bool {
	return p.forceColor || !p.noColor && p.options.Config.Get("color") != false && os.Getenv("NO_COLOR") == "" && isTerminal(stream)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// print shows data with the user's outputter, or else with the one suggested.
func (p *printer) print(data any, suggested string, failed bool) error {
	options := p.options
	options.Failed = failed
	if output.Check(suggested) != nil {
		suggested = "" // it may come from a minion that has outputters of its own
	}
	text, err := output.Format(cmp.Or(p.outputter, suggested), data, options)
	if err == nil && text != "" {
		_, err = fmt.Fprintln(p.to, text)
	}
	return err
}
