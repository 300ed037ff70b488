package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
)

const (
	jsonType = "application/json"
	yamlType = "application/x-yaml"
	formType = "application/x-www-form-urlencoded"
)

// exchange is one request with its answer.
type exchange struct {
	*http.Request
	w http.ResponseWriter
	// accepted is the type that the answer is written in, or "" if the client takes neither.
	accepted string
	status   int
	maxBody  int64
}

// endpoint returns the answer, or nil if it has written that itself.
type endpoint func(*exchange) (any, error)

type statusError struct {
	status int
	error
}

func fail(status int, format string, args ...any) error {
	return statusError{status, fmt.Errorf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return fail(http.StatusBadRequest, format, args...)
}

func masterGone(err error) bool {
	return errors.Is(err, bus.ErrNoMaster) || errors.Is(err, bus.ErrDisconnected) || errors.Is(err, bus.ErrStopped)
}

func statusOf(err error) int {
	known, isKnown := errors.AsType[statusError](err)
	switch {
	case isKnown:
		return known.status
	case errors.Is(err, bus.ErrRefused):
		return http.StatusUnauthorized // as in Salt, also for what a grant does not cover
	case errors.Is(err, bus.ErrBadRequest):
		return http.StatusBadRequest
	case masterGone(err):
		return http.StatusServiceUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

func (s *server) serve(origins *http.CrossOriginProtection, serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{Request: r, w: w, accepted: negotiate(r.Header.Get("Accept")), status: http.StatusOK, maxBody: s.MaxBody}
		w.Header().Set("Cache-Control", "no-store")
		// A GET can start a job too, so each is judged as if it were a POST.
		asPost := *r
		asPost.Method = http.MethodPost
		var answer any
		err := origins.Check(&asPost)
		if err != nil {
			err = fail(http.StatusForbidden, "the request comes from a page of another origin, which cors_origin does not list")
		} else if x.accepted == "" && !strings.HasPrefix(r.URL.Path, "/events") {
			err = fail(http.StatusNotAcceptable, "the Accept header must allow %s or %s", jsonType, yamlType)
		} else if answer, err = serve(x); err == nil && answer != nil {
			err = x.write(answer)
		}
		if err != nil && r.Context().Err() == nil {
			if x.status = statusOf(err); x.status == http.StatusInternalServerError {
				s.log.Error("A request failed", "route", r.Pattern, "error", err)
			}
			_ = x.write(value.NewDict("status", x.status, "return", err.Error())) // two plain values always encode
		}
	})
}

// negotiate prefers JSON among equals.
func negotiate(accept string) (best string) {
	if accept == "" {
		return jsonType
	}
	highest := 0.0
	for choice := range strings.SplitSeq(accept, ",") {
		name, params, _ := mime.ParseMediaType(choice) // a malformed one has no name
		weight, err := strconv.ParseFloat(params["q"], 64)
		if err != nil {
			weight = 1
		}
		offer := jsonType
		switch name {
		case yamlType:
			offer = yamlType
		case "*/*", "application/*":
			weight *= 0.999 // a type that is named beats a wildcard
		case jsonType:
		default:
			continue
		}
		if weight > highest || weight == highest && weight > 0 && offer == jsonType {
			best, highest = offer, weight
		}
	}
	return best
}

func (x *exchange) write(answer any) (err error) {
	var body []byte
	kind := jsonType
	if x.accepted == yamlType {
		var text string
		text, err = value.DumpYAML(answer, value.YAMLOptions{NoAliases: true})
		body, kind = []byte(text), yamlType
	} else {
		body, err = value.AppendJSON(nil, answer, value.JSONOptions{ASCII: true})
	}
	if err == nil {
		x.send(kind, body)
	}
	return err
}

// send drops errors: a client that has gone cannot be told.
func (x *exchange) send(kind string, body []byte) {
	x.w.Header().Set("Content-Type", kind)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(writeTimeout))
	x.w.WriteHeader(x.status)
	_, _ = x.w.Write(body)
}

// read returns the body as text and as data.
func (x *exchange) read() (text string, data any, err error) {
	body := x.Body
	if x.maxBody > 0 {
		body = http.MaxBytesReader(x.w, body, x.maxBody)
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout)) // every connection of net/http takes one
	raw, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return "", nil, fail(http.StatusRequestEntityTooLarge, "the body is larger than max_request_body_size, which is %d bytes", x.maxBody)
	} else if err != nil {
		return "", nil, badRequest("the body could not be read: %w", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	data, err = parseBody(x.Header.Get("Content-Type"), string(raw))
	return string(raw), data, cmp.Or(err, checkGrowth(data, x.maxBody))
}

// checkGrowth refuses data that YAML's aliases have made far larger than a body may be, before anything copies it.
func checkGrowth(data any, maxBody int64) error {
	left := 4 * maxBody
	var fits func(any) bool
	fits = func(v any) bool {
		items, _ := value.Items(v)
		switch v := v.(type) {
		case string:
			left -= int64(len(v))
		case value.Bytes:
			left -= int64(len(v))
		case *value.Dict:
			items = nil
			for _, e := range v.Entries() {
				items = append(items, e.Key, e.Value)
			}
		}
		left--
		return left >= 0 && !slices.ContainsFunc(items, func(item any) bool { return !fits(item) })
	}
	if maxBody > 0 && !fits(data) {
		return fail(http.StatusRequestEntityTooLarge, "with its aliases expanded, the body is far larger than max_request_body_size")
	}
	return nil
}

func parseBody(contentType, text string) (data any, err error) {
	if !utf8.ValidString(text) {
		return nil, badRequest("the body is not UTF-8")
	}
	if text = value.TrimBOM(text); text == "" {
		return nil, nil
	}
	switch kind, _, _ := mime.ParseMediaType(contentType); {
	case kind == jsonType:
		data, err = value.ParseJSON("the JSON body", text)
	case kind == yamlType || kind == "text/yaml" || kind == "application/yaml":
		data, err = value.ParseYAML("the YAML body", text, false)
	case kind == formType:
		data, err = parseForm(text)
	case kind == "text/plain" || contentType == "":
		if data, err = value.ParseJSON("", text); err != nil {
			return text, nil
		}
	default:
		return nil, fail(http.StatusNotAcceptable, "the Content-Type must be %s, %s, %s or text/plain", jsonType, yamlType, formType)
	}
	if err != nil {
		return nil, statusError{http.StatusBadRequest, err}
	}
	return data, nil
}

// parseForm makes a list of a field that is repeated. As in Salt, arg and kwarg are read like words of a command.
func parseForm(text string) (*value.Dict, error) {
	form := value.NewDict()
	for field := range strings.SplitSeq(text, "&") {
		name, given, _ := strings.Cut(field, "=")
		name, badName := url.QueryUnescape(name)
		given, badValue := url.QueryUnescape(given)
		if badName != nil || badValue != nil {
			return nil, errors.New("the form holds a % that begins no escape; write it as %25")
		}
		if given == "" {
			continue
		}
		var item any = given
		if _, _, isKeyword := module.SplitKeyword(given); name == "kwarg" || name == "arg" && !isKeyword {
			item = module.ParseWord(given)
		}
		if !form.Has(name) {
			form.Set(name, value.NewList())
		}
		form.Get(name).(*value.List).Append(item)
	}
	for _, name := range form.Keys() {
		if items := form.Get(name).(*value.List).Items; len(items) == 1 && name != "arg" {
			form.Set(name, items[0])
		}
	}
	return form, nil
}

// chunks reads the body as lowstate: one mapping, or a list of them.
func (x *exchange) chunks() (chunks []*value.Dict, err error) {
	_, data, err := x.read()
	if err != nil {
		return nil, err
	}
	for _, item := range value.OneOrMany(data) {
		chunk, ok := item.(*value.Dict)
		if !ok {
			return nil, badRequest("the body must be a mapping or a list of mappings, and holds a %s", value.TypeName(item))
		}
		chunks = append(chunks, chunk)
	}
	if len(chunks) == 0 {
		return nil, badRequest("the body is empty")
	}
	return chunks, nil
}

func returned(items ...any) *value.Dict { return value.NewDict("return", value.NewList(items...)) }
