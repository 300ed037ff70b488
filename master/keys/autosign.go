package keys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"natron/bus/server"
	"natron/internal/pattern"
)

func (p *Policy) autosigned(claim server.Claim) bool {
	return p.AutoAccept || p.listedIn(p.AutosignFile, claim.ID) || p.expected(claim.ID) || p.hasListedGrain(claim.AutosignGrains)
}

// listedIn reports whether a line of the file matches the id, as a glob or as a regular expression.
func (p *Policy) listedIn(path, id string) bool {
	return slices.ContainsFunc(p.lines(path), func(line string) bool { return pattern.GlobOrRegexp(line, id) })
}

// expected uses up the file in minions_autosign by which provisioning announces a minion.
func (p *Policy) expected(id string) bool {
	path := filepath.Join(p.dir, "minions_autosign", id)
	info, err := os.Stat(path)
	return err == nil && os.Remove(path) == nil && (p.AutosignTimeout == 0 || time.Since(info.ModTime()) < p.AutosignTimeout)
}

func (p *Policy) hasListedGrain(grains map[string]string) bool {
	for name, claimed := range grains {
		if p.AutosignGrains != "" && SafeID(name) && slices.Contains(p.lines(filepath.Join(p.AutosignGrains, name)), claimed) {
			return true
		}
	}
	return false
}

// lines reads a list that decides who gets in, and so has none if others can write it.
func (p *Policy) lines(path string) []string {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(path)
	}
	if err == nil && (info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && !p.Permissive) {
		err = errors.New("others than its owner can write it")
	}
	if err != nil {
		p.log.Error("A list of minions was ignored", "file", path, "error", err)
		return nil
	}
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
