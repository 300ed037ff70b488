// Package debconf answers in advance the questions that Debian's packages ask. Answers travel on standard input,
// and a password appears in no result.
package debconf

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// Module lists what package debconf offers.
var Module = module.New("debconf",
	module.Func("get_selections", getSelections, "Return all answers, by package. This needs debconf-utils.", "salt '*' debconf.get_selections").Harmless(),
	module.Func("show", show, "Return a package's answers. This needs debconf-utils.", "salt '*' debconf.show postfix").Harmless(),
	steps.Func("set", setOne, "Answer a question.", "salt '*' debconf.set postfix postfix/mailname string mail.example.com"),
	module.Func("set_file", setFromFile, "Give the answers of a file.", "salt '*' debconf.set_file salt://preseed.cfg").Alias("set_template"),
	state.Func("set", set, "Make sure that a package's questions have these answers."),
	state.Func("set_file", setFile, "Make sure that questions have the answers of a file."),
)

// answer is a line of debconf-set-selections(1).
type answer struct{ owner, question, kind, text string }

func parseAnswers(text string) ([]answer, error) {
	var answers []answer
	for _, line := range lines.Split(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(text)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		words := strings.Fields(line)
		if len(words) < 3 {
			return nil, fmt.Errorf("answer %d does not have a package, a question and a type", len(answers)+1)
		}
		for _, word := range words[:3] {
			line = strings.TrimSpace(line[len(word):])
		}
		answers = append(answers, answer{words[0], words[1], words[2], line})
	}
	return answers, nil
}

func give(answers ...answer) steps.Action {
	var text strings.Builder
	for _, a := range answers {
		line := strings.Join([]string{a.owner, a.question, a.kind, a.text}, " ")
		if module.CheckLine(line) != nil || module.CheckWord(a.question+a.kind) != nil || strings.HasSuffix(line, `\`) {
			return steps.Fail(fmt.Errorf("the answer to %q must be one line that does not end in a backslash", a.question))
		}
		text.WriteString(line + "\n")
	}
	return steps.Feed(text.String(), "debconf-set-selections")
}

// outstanding drops the answers that the database has already. It asks in the protocol of debconf-devel(7).
func outstanding(ctx context.Context, v *host.View, answers []answer) ([]answer, error) {
	var requests []string
	for _, a := range answers {
		if err := module.CheckWord(a.question); err != nil {
			return nil, &module.FieldError{Name: a.question, Err: err}
		}
		if a.kind == "seen" {
			requests = append(requests, "FGET "+a.question+" seen")
		} else {
			requests = append(requests, "GET "+a.question)
		}
	}
	out, err := v.ProbeWith(ctx, host.Command{Argv: []string{"debconf-communicate"}, Stdin: lines.Join(requests)})
	replies := lines.Split(out.Stdout)
	if err == nil && len(replies) != len(answers) {
		err = fmt.Errorf("debconf-communicate gave %d replies to %d questions: %s", len(replies), len(answers), out.Stderr)
	}
	var left []answer
	for i := 0; err == nil && i < len(answers); i++ {
		if strings.TrimSpace(replies[i]) != strings.TrimSpace("0 "+answers[i].text) {
			left = append(left, answers[i])
		}
	}
	return left, err
}

func plan(ctx context.Context, v *host.View, answers []answer) (state.Plan, error) {
	answers, err := outstanding(ctx, v, answers)
	if len(answers) == 0 {
		return state.Unchanged("All specified answers are already set"), err
	}
	var todo steps.List
	step, preview := todo.Add("The debconf database", "updated", give(answers...)), value.NewDict()
	for _, a := range answers {
		if a.kind == "password" {
			a.text = "(password hidden)"
		}
		step.Reports(a.question, a.text)
		preview.Set(a.question, "New value: "+a.text)
	}
	p := todo.Plan("")
	p.Preview = preview
	return p, nil
}

type typedValue struct {
	Kind  string `arg:"type,required,word" doc:"the question's type, such as string, boolean, select or password"`
	Value any    `arg:"value" doc:"the answer"`
}

func (t typedValue) answer(owner, question string) answer {
	text := strings.Join(value.Strings(t.Value), ", ")
	if t.Kind == "boolean" {
		on := value.Truth(t.Value)
		if word := false; module.Convert(&word, t.Value) == nil {
			on = word
		}
		text = fmt.Sprint(on)
	}
	return answer{owner, question, t.Kind, strings.TrimSpace(text)}
}

func set(ctx context.Context, v *host.View, a struct {
	Name string      `arg:"name,required,word" doc:"the package"`
	Data *value.Dict `arg:"data,required" doc:"for each question, its type and value"`
}) (state.Plan, error) {
	var answers []answer
	for question, fields := range a.Data.All() {
		var t typedValue
		if err := module.Convert(&t, fields); err != nil {
			return state.Plan{}, &module.FieldError{Name: question, Err: err}
		}
		answers = append(answers, t.answer(a.Name, question))
	}
	return plan(ctx, v, answers)
}

func setOne(a struct {
	Package  string `arg:"package,required,word" doc:"the package"`
	Question string `arg:"question,required,word" doc:"the question"`
	typedValue
	Extra []string `arg:"extra,variadic" doc:"further words of the answer"`
}) steps.Action {
	one := a.answer(a.Package, a.Question)
	one.text = strings.Join(append([]string{one.text}, a.Extra...), " ")
	return give(one)
}

type fileArgs struct {
	Source string `arg:"source,required" alias:"path" doc:"a file in the form that debconf-set-selections reads"`
	source.Template
	SaltEnv string `arg:"saltenv" doc:"the environment of a salt:// source"`
}

func (a fileArgs) plan(ctx context.Context, v *host.View) (state.Plan, error) {
	f, err := source.New(ctx, v, a.Source, source.Options{Env: a.SaltEnv})
	if err != nil {
		return state.Plan{}, err
	}
	text, err := f.Render(ctx, a.Engine, a.Vars(nil))
	if err != nil {
		return state.Plan{}, err
	}
	answers, err := parseAnswers(text)
	if err != nil {
		return state.Plan{}, fmt.Errorf("%s: %w", f, err)
	}
	return plan(ctx, v, answers)
}

func setFile(ctx context.Context, v *host.View, a struct {
	Name string `arg:"name" doc:"only a label"`
	fileArgs
}) (state.Plan, error) {
	return a.plan(ctx, v)
}

func setFromFile(ctx context.Context, h *host.Host, a fileArgs) (bool, error) {
	p, err := a.plan(ctx, h.View)
	_, err = steps.Carry(ctx, h, p, err)
	return true, err
}

type listArgs struct {
	Empty bool `arg:"fetchempty" default:"true" doc:"include questions with no answer"`
}

func getSelections(ctx context.Context, h *host.Host, a listArgs) (map[string][][]string, error) {
	text, err := steps.Text(h.Probe(ctx, "debconf-get-selections"))
	all := map[string][][]string{}
	for _, line := range lines.Split(text) {
		if f := strings.SplitN(line, "\t", 4); len(f) == 4 && line[0] != '#' && (a.Empty || f[3] != "") {
			all[f[0]] = append(all[f[0]], slices.Clone(f[1:]))
		}
	}
	return all, err
}

func show(ctx context.Context, h *host.Host, a struct {
	Name string `arg:"name,required" doc:"the package"`
}) (any, error) {
	all, err := getSelections(ctx, h, listArgs{Empty: true})
	if answers, ok := all[a.Name]; ok {
		return answers, err
	}
	return nil, err
}
