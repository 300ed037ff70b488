package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
)

type findArgs struct {
	pathArgs
	Name     string   `arg:"name" doc:"a glob for the file's name"`
	IName    string   `arg:"iname" doc:"the same, in any case"`
	Regex    string   `arg:"regex" doc:"a regular expression that matches the start of the name"`
	IRegex   string   `arg:"iregex" doc:"the same, in any case"`
	Type     string   `arg:"type" doc:"any of the letters f, d, l, p, s, b and c"`
	Owners   []string `arg:"owner,commas" alias:"user" doc:"users, by name or id"`
	Groups   []string `arg:"group,commas" doc:"groups, by name or id"`
	Size     string   `arg:"size" doc:"exactly, at least (+) or at most (-) this size, with b, k, m, g or t"`
	Mtime    string   `arg:"mtime" doc:"changed longer ago than this, such as 1w3d6h, or with - since then; a bare number is days"`
	Grep     string   `arg:"grep" doc:"a regular expression that the content matches"`
	MinDepth int      `arg:"mindepth" doc:"leave out what is fewer levels down"`
	MaxDepth int      `arg:"maxdepth" default:"-1" doc:"go no more levels down"`
	Print    []string `arg:"print,commas" default:"path" doc:"any of path, name, size, type, mode, mtime, user, group and md5"`
	Delete   string   `arg:"delete" doc:"remove the matches of these types"`
}

// fileTester is one of find's conditions.
type fileTester func(path string, info fs.FileInfo) (bool, error)

func find(ctx context.Context, h *host.Host, a findArgs) ([]any, error) {
	tests, err := a.tests(ctx, h.View)
	if err != nil {
		return nil, err
	}
	roots, err := Expand(string(a.Path))
	var found []fix
	visit := func(path string, info fs.FileInfo, depth int) error {
		if isLink(info) && !strings.Contains(a.Type+a.Delete, "l") { // as in Salt, a link counts as what it points to
			if target, err := os.Stat(path); err == nil {
				info = target
			}
		}
		for _, test := range tests {
			if passed, err := test(path, info); err != nil || !passed {
				return err
			}
		}
		if depth >= a.MinDepth {
			found = append(found, fix{path: path, info: info})
		}
		return ctx.Err()
	}
	for _, root := range roots {
		if info, _ := look(root, true); info != nil && err == nil { // a glob also finds broken links
			if err = visit(root, info, 0); err == nil && info.IsDir() {
				err = walk(root, a.MaxDepth, visit)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b fix) int { return strings.Compare(a.path, b.path) })
	return a.act(ctx, h, found)
}

func (a findArgs) act(ctx context.Context, h *host.Host, found []fix) (results []any, err error) {
	for _, f := range found {
		if a.Delete != "" && !hasType(f.info, a.Delete) {
			continue
		}
		row := value.NewList()
		for _, field := range a.Print {
			cell, err := findField(ctx, h.View, field, f.path, f.info)
			if err != nil {
				return nil, err
			}
			row.Append(value.From(cell))
		}
		if len(row.Items) == 1 {
			results = append(results, row.Items[0])
		} else {
			results = append(results, row)
		}
	}
	for _, f := range found {
		if a.Delete != "" && hasType(f.info, a.Delete) {
			_, failure := remove(ctx, h, absoluteArgs{Absolute(f.path)})
			err = errors.Join(err, failure)
		}
	}
	return results, err
}

func typeLetter(info fs.FileInfo) string { return typeName(info.Mode())[:1] }

func hasType(info fs.FileInfo, letters string) bool {
	return strings.Contains(letters, "a") || strings.Contains(letters, typeLetter(info))
}

func findField(ctx context.Context, v *host.View, field, path string, info fs.FileInfo) (any, error) {
	uid, gid := host.OwnerOf(info)
	switch field {
	case "path":
		return path, nil
	case "name":
		return info.Name(), nil
	case "size":
		return info.Size(), nil
	case "type":
		return typeLetter(info), nil
	case "mode":
		return detailsOf(info).rawMode & 0o7777, nil
	case "mtime":
		return info.ModTime().Unix(), nil
	case "user":
		return userName(ctx, v, uid), nil
	case "group":
		return groupName(ctx, v, gid), nil
	case "md5":
		if !info.Mode().IsRegular() {
			return "", nil
		}
		sum, err := source.HashFile(path, "md5")
		return sum.Hex, err
	}
	return nil, fmt.Errorf("'print' has no field '%s'", field)
}

func (a findArgs) tests(ctx context.Context, v *host.View) (tests []fileTester, err error) {
	add := func(given bool, test func(fs.FileInfo) bool) {
		if given {
			tests = append(tests, func(_ string, info fs.FileInfo) (bool, error) { return test(info), nil })
		}
	}
	add(a.Name != "", func(info fs.FileInfo) bool { return pattern.Glob(a.Name, info.Name()) })
	add(a.IName != "", func(info fs.FileInfo) bool {
		return pattern.Glob(strings.ToLower(a.IName), strings.ToLower(info.Name()))
	})
	add(a.Type != "", func(info fs.FileInfo) bool { return hasType(info, a.Type) })
	add(a.Owners != nil, func(info fs.FileInfo) bool {
		uid, _ := host.OwnerOf(info)
		return slices.Contains(a.Owners, strconv.Itoa(uid)) || slices.Contains(a.Owners, userName(ctx, v, uid))
	})
	add(a.Groups != nil, func(info fs.FileInfo) bool {
		_, gid := host.OwnerOf(info)
		return slices.Contains(a.Groups, strconv.Itoa(gid)) || slices.Contains(a.Groups, groupName(ctx, v, gid))
	})
	least, most, sizeErr := sizeRange(a.Size)
	add(a.Size != "", func(info fs.FileInfo) bool { return least <= info.Size() && info.Size() <= most })
	age, ageErr := ageOf(a.Mtime)
	add(a.Mtime != "", func(info fs.FileInfo) bool { return time.Since(info.ModTime()) <= age == (a.Mtime[0] == '-') })
	for flags, expr := range map[pattern.Flags]string{0: a.Regex, pattern.IgnoreCase: a.IRegex} {
		if expr != "" {
			tests = append(tests, func(_ string, info fs.FileInfo) (bool, error) { return searchText("^(?:"+expr+")", flags, info.Name()) })
		}
	}
	if a.Grep != "" {
		tests = append(tests, a.greps)
	}
	return tests, errors.Join(sizeErr, ageErr)
}

func (a findArgs) greps(path string, info fs.FileInfo) (bool, error) {
	if !info.Mode().IsRegular() {
		return false, nil
	}
	text, err := readText(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return false, err
	}
	return searchText(a.Grep, pattern.Multiline, text)
}

// sizeRange reads "+10m". An exact size with a unit stands for that whole unit, as in Salt.
func sizeRange(text string) (least, most int64, err error) {
	if text == "" {
		return 0, 0, nil
	}
	digits, unit := strings.ToLower(strings.TrimLeft(text, "+-")), int64(1)
	if power := strings.IndexAny("bkmgt", digits[max(0, len(digits)-1):]); power >= 0 {
		digits, unit = digits[:len(digits)-1], 1<<(10*power)
	}
	count, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return 0, 0, fmt.Errorf("'size' must be like 100, +10k or -2g, not '%s'", text)
	}
	size := int64(count * float64(unit))
	switch text[0] {
	case '+':
		return size, math.MaxInt64, nil
	case '-':
		return 0, size, nil
	}
	return size, size + unit - 1, nil
}

// ageOf reads "1w3d6h".
func ageOf(text string) (age time.Duration, err error) {
	units := map[byte]time.Duration{'w': 7 * 24 * time.Hour, 'd': 24 * time.Hour, 'h': time.Hour, 'm': time.Minute, 's': time.Second}
	for rest := strings.ToLower(strings.ReplaceAll(strings.TrimLeft(text, "+-"), " ", "")); rest != ""; {
		if !strings.ContainsAny(rest, "wdhms") {
			rest += "d"
		}
		end := strings.IndexAny(rest, "wdhms")
		count, err := strconv.ParseFloat(rest[:end], 64)
		if err != nil {
			return 0, fmt.Errorf("'mtime' must be like 7, -2d or +1w3d6h, not '%s'", text)
		}
		age, rest = age+time.Duration(count*float64(units[rest[end]])), rest[end+1:]
	}
	return age, nil
}
