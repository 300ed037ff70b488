package runners

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/output"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/reactor/rules"
)

// maxSummary is how many characters of an event's data a readable line shows.
const maxSummary = 160

// eventFormat appends an event's text, without the last line break.
type eventFormat func(line []byte, e bus.Event) ([]byte, error)

func formatOf(a tailArgs, color bool) (eventFormat, error) {
	switch {
	case a.Pretty && (a.Format == "jsonl" || a.Format == "readable"):
		return nil, errors.New("'pretty' goes only with format=salt")
	case a.Format == "jsonl":
		return AppendJSONLine, nil
	case a.Format == "readable", a.Format == "" && color && !a.Pretty:
		return func(line []byte, e bus.Event) ([]byte, error) {
			return AppendReadable(line, e, output.Options{Color: color}), nil
		}, nil
	case a.Format != "" && a.Format != "salt":
		return nil, errors.New("'format' must be salt, jsonl or readable")
	}
	options := value.JSONOptions{ASCII: true}
	if a.Pretty {
		options.Indent, options.SortKeys = 4, true
	}
	return func(line []byte, e bus.Event) ([]byte, error) {
		return value.AppendJSON(append(append(line, oneLine(e.Tag)...), '\t'), e.Data, options)
	}, nil
}

// oneLine keeps a minion's tag from passing for a line of the stream, or commanding a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\r' || r == '\t' {
			return '?'
		}
		return r
	}, output.Defuse(text))
}

// AppendJSONLine appends an event for programs: its seq, time, tag, from, cause and data.
func AppendJSONLine(line []byte, e bus.Event) ([]byte, error) {
	var cause any
	if e.Cause.Seq != 0 {
		cause = e.Cause.Seq
	}
	from := e.From.Name
	if e.From.Kind == bus.FromMaster {
		from = string(bus.FromMaster)
	}
	fields := value.NewDict("seq", e.Seq, "time", e.Time.UTC().Format(time.RFC3339Nano), "tag", e.Tag, "from", from, "cause", cause, "data", e.Data)
	return value.AppendJSON(line, fields, value.JSONOptions{ASCII: true})
}

// AppendReadable appends a line for people: an event's time, number, tag and cause, and the gist of its data.
func AppendReadable(line []byte, e bus.Event, o output.Options) []byte {
	color, gist := gistOf(e)
	line = append(line, o.Paint(output.DarkGray, fmt.Sprintf("%s #%d", e.Time.Local().Format("15:04:05.000"), e.Seq))...)
	line = append(append(line, ' '), o.Paint(color, oneLine(e.Tag))...)
	if e.Cause.Seq != 0 {
		line = append(line, o.Paint(output.Magenta, fmt.Sprintf(" ←#%d", e.Cause.Seq))...)
	}
	if short := fmt.Sprintf("%.*s", maxSummary, gist); short != gist {
		gist = short + "…"
	}
	return append(append(line, "  "...), oneLine(gist)...)
}

func gistOf(e bus.Event) (output.Color, string) {
	data := e.Data.Copy()
	for _, key := range []string{"_stamp", "ts", "cmd", "pretag", "tag", "jid", "pub"} {
		data.Delete(key)
	}
	fun, isCall := data.Text("fun"), e.Data.Has("jid") && strings.HasPrefix(e.Tag, "salt/")
	switch {
	case isCall && data.Has("return") && jobs.EndingOf(e).Failed():
		return output.LightRed, fun + " failed: " + value.Repr(data.Get("return"))
	case isCall && data.Has("return"):
		return output.Green, fun + ": " + value.Repr(data.Get("return"))
	case isCall && data.Has("tgt"):
		return output.Cyan, fmt.Sprintf("%s %s on %s, by %s", fun, value.Repr(data.Get("arg")), data.Text("tgt"), data.Text("user"))
	case isCall && data.Has("fun_args"):
		return output.Cyan, fmt.Sprintf("%s %s, by %s", fun, value.Repr(data.Get("fun_args")), data.Text("user"))
	case strings.HasPrefix(e.Tag, rules.ReportPrefix) && data.Has("reason"):
		return output.LightRed, data.Text("rule") + ": " + data.Text("reason")
	case e.From.Minion() != "":
		return output.LightYellow, value.Repr(data)
	}
	return output.LightBlue, value.Repr(data)
}
