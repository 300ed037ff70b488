// Package check tells an operator whether natron can take over their config and trees.
//
// It runs no state. Templates can call only the functions that are marked harmless, and no external pillar is
// asked. What it therefore cannot judge, it says.
package check

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/compile"
)

// Severity says what a finding means for the switch.
type Severity string

// The severities.
const (
	Error    Severity = "error"    // it will fail
	Warning  Severity = "warning"  // it may not do what was meant
	Unjudged Severity = "unjudged" // only a real run can tell
)

// Finding is one thing to know about one place.
type Finding struct {
	Severity Severity `value:"severity"`
	File     string   `value:"file"`
	Line     int      `value:"line"` // 0 if it has no one line
	Message  string   `value:"message"`
}

// Checker looks at a site, and reports with [Site.Report].
type Checker func(ctx context.Context, site *Site)

// Checkers lists those of this package.
func Checkers() []Checker {
	return []Checker{checkOptions, checkTemplates, checkNames, checkTops, checkStates, checkPillars}
}

// Run gives the site to each checker in turn, and returns their findings by file and line, each once.
func Run(ctx context.Context, site *Site, checkers []Checker) ([]Finding, error) {
	for _, checker := range checkers {
		checker(ctx, site)
	}
	findings := slices.DeleteFunc(site.findings, func(f Finding) bool { return !site.inScope(f.File) })
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Message, b.Message), cmp.Compare(a.Severity, b.Severity))
	})
	return slices.CompactFunc(findings, func(a, b Finding) bool {
		return a.File == b.File && a.Line == b.Line && a.Message == b.Message
	}), ctx.Err()
}

// Report adds a finding for each fault in err, which may be nil. Its place is that of the innermost
// [value.SourceError], without the lines around it, which may hold secrets.
func (s *Site) Report(severity Severity, err error) {
	for _, fault := range compile.Split(err) {
		s.findings = append(s.findings, s.finding(severity, fault))
	}
}

func (s *Site) finding(severity Severity, err error) Finding {
	f := Finding{Severity: severity}
	for {
		placed, ok := errors.AsType[*value.SourceError](err)
		if !ok {
			f.Message, _, _ = strings.Cut(err.Error(), "\n")
			return f
		}
		f.File, f.Line, err = s.onDisk(placed.File), placed.Line, placed.Err
	}
}
