package slsutil

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"natron/internal/config"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render"
)

const widestBanner = 10_000

// The default words are Salt's, because they are in users' files already.
type bannerArgs struct {
	Width   int     `arg:"width" default:"72" doc:"in characters"`
	Comment string  `arg:"commentchar" default:"#" doc:"what begins a comment"`
	Border  string  `arg:"borderchar" default:"#" doc:"what the top and bottom lines are made of"`
	Start   *string `arg:"blockstart" doc:"a line before the block"`
	End     *string `arg:"blockend" doc:"a line after it"`
	Title   string  `arg:"title" default:"THIS FILE IS MANAGED BY SALT - DO NOT EDIT" doc:"the centred part"`
	Text    string  `arg:"text" default:"The contents of this file are managed by Salt. Any changes to this file may be overwritten automatically and without warning." doc:"the part below it"`
	Newline bool    `arg:"newline" doc:"end with a line break"`
}

// bannerTemplate leaves wrapping and centring to the filters that do them as Python does.
const bannerTemplate = `{{ border }}
{{ spacer }}
{% for line in (title.splitlines() | join(' ') | wordwrap(room)).splitlines() %}{{ left }} {{ line.center(room) }} {{ right }}
{% endfor %}{{ spacer }}
{% for line in (text.splitlines() | join(' ') | wordwrap(room)).splitlines() %}{{ left }} {{ line.ljust(room) }} {{ right }}
{% endfor %}{{ border }}`

func banner(ctx context.Context, h *host.Host, a bannerArgs) (string, error) {
	left, right := strings.TrimRightFunc(a.Comment, unicode.IsSpace), strings.TrimSpace(a.Comment)
	inner := a.Width - utf8.RuneCountInString(left+right)
	if inner <= 2 || inner > widestBanner {
		return "", errors.New("the width is too small or too large for a banner")
	}
	_, borderSize := utf8.DecodeRuneInString(a.Border)
	// Plain options, since the user's jinja_env must not change the layout.
	plain := (&host.Machine{Config: &config.Config{}, Log: h.Log, GatherGrains: h.SharedGrains, Link: h.Link}).NewHost(h.Job)
	text, err := render.Text(ctx, plain.View, "jinja", render.Source{Name: "banner", Text: bannerTemplate, Vars: value.NewDict(
		"left", left, "right", right, "room", inner-2, "title", a.Title, "text", a.Text,
		"border", a.Comment+strings.Repeat(a.Border[:borderSize], inner)+right,
		"spacer", a.Comment+strings.Repeat(" ", max(0, a.Width-2*utf8.RuneCountInString(a.Comment)))+a.Comment,
	)})
	if a.Start != nil {
		text = *a.Start + "\n" + text
	}
	if a.End != nil {
		text += "\n" + *a.End
	}
	if a.Newline {
		text += "\n"
	}
	return text, err
}
