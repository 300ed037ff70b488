package file

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// settableAttributes are the letters that chattr takes, less e, which it cannot remove.
const settableAttributes = "aAcCdDFijmPsStTux"

func attributesOf(ctx context.Context, v *host.View, path string) (string, error) {
	out, err := v.Probe(ctx, "lsattr", "-d", "--", path)
	letters, _, _ := strings.Cut(out.Stdout, " ")
	return strings.ReplaceAll(letters, "-", ""), cmp.Or(err, out.Err())
}

// lacking returns the settable letters that are in wanted and not in have.
func lacking(have, wanted string) string {
	return strings.Map(func(letter rune) rune {
		if strings.ContainsRune(wanted, letter) && !strings.ContainsRune(have, letter) {
			return letter
		}
		return -1
	}, settableAttributes)
}

func setAttributes(ctx context.Context, h *host.Host, path, have, wanted string) error {
	argv := []string{"chattr"}
	if added := lacking(have, wanted); added != "" {
		argv = append(argv, "+"+added)
	}
	if removed := lacking(wanted, have); removed != "" {
		argv = append(argv, "-"+removed)
	}
	if len(argv) == 1 {
		return nil
	}
	return h.Must(ctx, append(argv, path)...) // the path is absolute, so it is no option
}

// withAttributes adds attrs to a file's plan. The file is made changeable for as long as the rest takes.
func withAttributes(ctx context.Context, v *host.View, plan state.Plan, path, wanted string) (state.Plan, error) {
	if strings.Trim(wanted, settableAttributes+"e") != "" {
		return plan, fmt.Errorf("'attrs' must be made of the letters %se", settableAttributes)
	}
	var old string
	info, err := look(path, true)
	if info != nil {
		old, err = attributesOf(ctx, v, path)
	}
	differs := lacking(old, wanted)+lacking(wanted, old) != ""
	if err != nil || plan.Apply == nil && !differs {
		return plan, err
	}
	if differs {
		plan.Comment, plan.Preview = "File "+path+" would be updated", plan.Preview.Copy().Set("attrs", wanted)
	}
	rest := plan.Apply
	plan.Apply = func(ctx context.Context, h *host.Host) (outcome state.Outcome, restErr error) {
		outcome.Comment = "File " + path + " updated"
		if rest != nil {
			if err := setAttributes(ctx, h, path, old, strings.NewReplacer("i", "", "a", "").Replace(old)); err != nil {
				return state.Outcome{}, err
			}
			outcome, restErr = rest(ctx, h)
		}
		now, err := attributesOf(ctx, v, path)
		if err == nil {
			err = setAttributes(ctx, h, path, now, wanted)
		}
		if err == nil && differs {
			outcome = outcome.With("attrs", value.NewDict("old", old, "new", wanted))
		}
		return outcome, cmp.Or(restErr, err)
	}
	return plan, nil
}

func lsattr(ctx context.Context, h *host.Host, a pathArgs) (*value.Dict, error) {
	letters, err := attributesOf(ctx, h.View, string(a.Path))
	return value.NewDict(string(a.Path), strings.Split(letters, "")), err
}

type chattrArgs struct {
	Files      []Absolute `arg:"files,variadic,required" doc:"the files"`
	Operator   string     `arg:"operator,required" doc:"add or remove"`
	Attributes string     `arg:"attributes,required" doc:"chattr's letters"`
}

func chattr(ctx context.Context, h *host.Host, a chattrArgs) (bool, error) {
	have, wanted := "", a.Attributes
	if a.Operator == "remove" {
		have, wanted = wanted, have
	}
	if a.Operator != "add" && a.Operator != "remove" || strings.Trim(a.Attributes, settableAttributes) != "" {
		return false, fmt.Errorf("'operator' must be add or remove, and 'attributes' letters of %s", settableAttributes)
	}
	for _, path := range a.Files {
		if err := setAttributes(ctx, h, string(path), have, wanted); err != nil {
			return false, err
		}
	}
	return true, nil
}
