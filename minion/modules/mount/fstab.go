package mount

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// entry is the six fields of a line of fstab(5), without their escapes.
type entry [6]string

const (
	deviceField = iota
	pointField
	typeField
	optionsField
	dumpField
	passField
)

func parseEntry(line string) (e entry, ok bool) {
	line, _, _ = strings.Cut(strings.ReplaceAll(line, "\t", " "), " #")
	fields := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\r' })
	if len(fields) < 3 || fields[0][0] == '#' {
		return e, false
	}
	e = entry{optionsField: "defaults", dumpField: "0", passField: "0"}
	copy(e[:], fields)
	for i := range e {
		e[i] = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\043`, "#", `\134`, `\`).Replace(e[i])
	}
	e[pointField] = path.Clean(e[pointField])
	return e, true
}

func (e entry) String() string {
	for i := range e {
		if e[i] = strings.NewReplacer(" ", `\040`, "\t", `\011`, `\`, `\134`).Replace(e[i]); strings.HasPrefix(e[i], "#") {
			e[i] = `\043` + e[i][1:]
		}
	}
	return fmt.Sprintf("%s\t\t%s\t%s\t%s\t%s %s", e[0], e[1], e[2], e[3], e[4], e[5])
}

func (e entry) options() []string { return strings.Split(e[optionsField], ",") }

// equals does not mind the order of the options.
func (e entry) equals(other entry) bool {
	for _, each := range []*entry{&e, &other} {
		each[optionsField] = strings.Join(slices.Sorted(slices.Values(each.options())), ",")
	}
	return e == other
}

// fstab is the path of the table.
type fstab string

func (f fstab) entries() ([]entry, error) {
	all, err := lines.Read(string(f))
	var found []entry
	for _, line := range all {
		if e, ok := parseEntry(line); ok {
			found = append(found, e)
		}
	}
	return found, err
}

type selector func(entry) bool

func (s selector) line(line string) bool {
	e, ok := parseEntry(line)
	return ok && s(e)
}

// at selects the entries of a mount point, and if a device is given, only its.
func at(point, device string) selector {
	return func(e entry) bool {
		return e[pointField] == path.Clean(point) && (device == "" || e[deviceField] == device)
	}
}

// standsFor selects the entry that want is to replace. By default that is the one of the same mount point, and
// for a plain disk, which is mounted in one place, also the one of the same device.
func standsFor(want entry, matchOn []string) (selector, error) {
	if slices.Equal(matchOn, []string{"auto"}) {
		disk := (strings.HasPrefix(want[deviceField], "/") || strings.Contains(want[deviceField], "=")) && !slices.Contains(want.options(), "bind") &&
			!slices.Contains([]string{"none", "btrfs", "cifs", "nfs", "nfs4", "glusterfs"}, want[typeField])
		return func(e entry) bool {
			return want[typeField] != "swap" && e[pointField] == want[pointField] || disk && e[deviceField] == want[deviceField]
		}, nil
	}
	var fields []int
	for _, key := range matchOn {
		if fields = append(fields, slices.Index([]string{"device", "name", "fstype", "opts", "dump", "pass_num"}, key)); slices.Contains(fields, -1) {
			return nil, fmt.Errorf("'match_on' names '%s', which is no field of fstab", key)
		}
	}
	return func(e entry) bool {
		return len(fields) > 0 && !slices.ContainsFunc(fields, func(i int) bool { return e[i] != want[i] })
	}, nil
}

// record is the plan for one entry.
type record struct {
	verdict string // present, new or change
	old     entry
	write   steps.Action
}

func (f fstab) plan(want entry, matchOn []string) (record, error) {
	matches, err := standsFor(want, matchOn)
	if err != nil {
		return record{}, err
	}
	all, err := f.entries()
	r := record{verdict: "new", write: lines.Edit(string(f), func(all []string) ([]string, error) {
		return lines.Put(all, matches.line, want.String()), nil
	})}
	if slices.ContainsFunc(all, want.equals) {
		r.verdict, r.old = "present", want
	} else if i := slices.IndexFunc(all, matches); i >= 0 {
		r.verdict, r.old = "change", all[i]
	}
	return r, err
}

// addTo plans the write, and reports a change to an entry with this word.
func (r record) addTo(todo *steps.List, name, changed string) {
	if word, ok := map[string]string{"new": "new", "change": changed}[r.verdict]; ok {
		todo.Add("The fstab entry of "+name, "written", r.write).Reports("persist", word)
	}
}

// forget plans to remove entries, and reports that with this word.
func (f fstab) forget(todo *steps.List, name string, unwanted selector, word string) error {
	all, err := f.entries()
	if slices.ContainsFunc(all, unwanted) {
		todo.Add("The fstab entry of "+name, "removed", lines.Edit(string(f), func(all []string) ([]string, error) {
			return slices.DeleteFunc(all, unwanted.line), nil
		})).Reports("persist", word)
	}
	return err
}

type tableArg struct {
	Config fstab `arg:"config,line" default:"/etc/fstab" doc:"the table"`
}

type numberArgs struct {
	Dump int `arg:"dump" alias:"fs_freq" doc:"the fifth field of fstab"`
	Pass int `arg:"pass_num" alias:"fs_passno" doc:"the order of checks at boot; 0 for none"`
}

type matchArg struct {
	MatchOn []string `arg:"match_on" default:"auto" doc:"the fields by which an entry to replace is found: device, name, fstype, opts, dump, pass_num"`
}

type entryArgs struct {
	pointArg
	Device  string   `arg:"device,required,line" doc:"what to mount"`
	Type    string   `arg:"fstype,required,word" doc:"the type of file system"`
	Options []string `arg:"opts,commas,line" default:"defaults" doc:"the options"`
	numberArgs
	tableArg
}

func (a entryArgs) entry() entry {
	options := strings.Join(a.Options, ",")
	if options == "" {
		options = "defaults"
	}
	// Salt's users escape a space with a backslash.
	device := strings.NewReplacer(`\ `, " ", `\040`, " ").Replace(a.Device)
	return entry{device, path.Clean(a.Name), a.Type, options, strconv.Itoa(a.Dump), strconv.Itoa(a.Pass)}
}

func listFstab(_ context.Context, _ *host.Host, a tableArg) (*value.Dict, error) {
	all, err := a.Config.entries()
	table := value.NewDict()
	for _, e := range all {
		key := e[pointField]
		for table.Has(key) {
			key += "_"
		}
		table.Set(key, value.NewDict().Set("device", e[deviceField]).Set("fstype", e[typeField]).Set("opts", e.options()).
			Set("dump", e[dumpField]).Set("pass", e[passField]))
	}
	return table, err
}

func setFstab(ctx context.Context, h *host.Host, a struct {
	entryArgs
	Test bool `arg:"test" doc:"only say what would be done"`
	matchArg
	Keep bool `arg:"not_change" doc:"leave an entry that exists as it is"`
}) (string, error) {
	r, err := a.Config.plan(a.entry(), a.MatchOn)
	if a.Keep && r.verdict == "change" {
		r.verdict = "present"
	}
	if err != nil || a.Test || r.verdict == "present" {
		return r.verdict, err
	}
	return r.verdict, r.write(ctx, h)
}

func rmFstab(ctx context.Context, h *host.Host, a struct {
	pointArg
	Device string `arg:"device" doc:"only the entry of this device"`
	tableArg
}) (bool, error) {
	var todo steps.List
	err := a.Config.forget(&todo, a.Name, at(a.Name, a.Device), "")
	_, err = steps.Carry(ctx, h, todo.Plan(""), err)
	return true, err
}
