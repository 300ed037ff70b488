package api

import (
	"archive/tar"
	"bytes"
	"cmp"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/value"
)

func (s *server) welcome(*exchange) (any, error) {
	return value.NewDict("return", "Welcome", "clients", clientNames()), nil
}

// ask runs chunks as the session's user: the one given, or else those of the body with these fields set.
func (s *server) ask(x *exchange, fields *value.Dict) ([]any, error) {
	session, err := x.session()
	if err != nil {
		return nil, err
	}
	if x.Method != http.MethodPost {
		return s.execute(x, session, fields)
	}
	chunks, err := x.chunks()
	if err != nil {
		return nil, err
	}
	for _, chunk := range chunks {
		chunk.Update(fields)
	}
	return s.execute(x, session, chunks...)
}

func (s *server) runLoggedIn(x *exchange) (any, error) {
	results, err := s.ask(x, nil)
	return returned(results...), err
}

func (s *server) runWithCredentials(x *exchange) (any, error) {
	chunks, err := x.chunks()
	if err != nil {
		return nil, err
	}
	results, err := s.execute(x, nil, chunks...)
	return returned(results...), err
}

func (s *server) listMinions(x *exchange) (any, error) {
	results, err := s.ask(x, value.NewDict("client", "local", "tgt", cmp.Or(x.PathValue("id"), "*"), "fun", "grains.items"))
	return returned(results...), err
}

func (s *server) startJobs(x *exchange) (any, error) {
	results, err := s.ask(x, value.NewDict("client", "local_async"))
	links := value.NewList()
	for _, job := range results {
		if jid := job.(*value.Dict).Text("jid"); jid != "" {
			links.Append(value.NewDict("href", path.Join("/", s.Prefix, "jobs", jid)))
		}
	}
	x.status = http.StatusAccepted
	return returned(results...).Set("_links", value.NewDict("jobs", links)), err
}

func (s *server) listJobs(x *exchange) (any, error) {
	results, err := s.ask(x, value.NewDict("client", "runner", "fun", "jobs.list_jobs"))
	return returned(results...), err
}

// askOne is for a resource that is made from the result of one runner or wheel call, which must not fail.
func (s *server) askOne(x *exchange, session *bus.Credentials, chunk *value.Dict) (*value.Dict, error) {
	results, err := s.execute(x, session, chunk.Set("full_return", true))
	if err != nil {
		return nil, err
	}
	call := results[0].(*value.Dict).Dict("data")
	if call.Get("success") != true {
		return nil, badRequest("%s", call.Text("return"))
	}
	return call.Dict("return"), nil
}

func (s *server) showJob(x *exchange) (any, error) {
	session, err := x.session()
	if err != nil {
		return nil, err
	}
	job, err := s.askOne(x, session, value.NewDict("client", "runner", "fun", "jobs.list_job", "jid", x.PathValue("jid")))
	returns := value.NewDict()
	for id := range job.Dict("Result").All() {
		returns.Put(id, job.Dict("Result").Dict(id).Get("return"))
	}
	return returned(returns).Set("info", value.NewList(job)), err
}

func (s *server) listKeys(x *exchange) (any, error) {
	session, err := x.session()
	if err != nil {
		return nil, err
	}
	chunk := value.NewDict("client", "wheel", "fun", "key.list_all")
	if id := x.PathValue("id"); id != "" {
		chunk.Set("fun", "key.finger").Set("match", id)
	}
	keys, err := s.askOne(x, session, chunk)
	return value.NewDict("return", keys), err
}

// makeKeys answers with a tar file of a new minion's accepted key pair.
func (s *server) makeKeys(x *exchange) (any, error) {
	chunks, err := x.chunks()
	if err != nil {
		return nil, err
	}
	chunk := chunks[0].Set("client", "wheel").Set("fun", "key.gen_accept")
	if id, given := chunk.Delete("mid"); given {
		chunk.Set("id_", id)
	}
	var session *bus.Credentials
	if !chunk.Has("eauth") && x.token() != "" {
		session = &bus.Credentials{Token: x.token()}
	}
	pair, err := s.askOne(x, session, chunk)
	if err != nil {
		return nil, err
	}
	if pair.Len() == 0 {
		return nil, fail(http.StatusConflict, "the minion has an accepted key; force=True replaces it")
	}
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	for _, file := range [][2]string{{"minion.pub", pair.Text("pub")}, {"minion.pem", pair.Text("priv")}} {
		err = cmp.Or(err, files.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1])), Mode: 0o600, ModTime: time.Now()}))
		_, failure := files.Write([]byte(file[1]))
		err = cmp.Or(err, failure)
	}
	if err = cmp.Or(err, files.Close()); err == nil {
		x.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": "saltkeys-" + chunk.Text("id_") + ".tar"}))
		x.send("application/x-tar", archive.Bytes())
	}
	return nil, err
}

// hook leaves the headers that hold a session out of the event.
func (s *server) hook(x *exchange) (_ any, err error) {
	request := bus.Hook{Path: strings.Trim(x.PathValue("path"), "/")}
	if !s.OpenHook {
		if request.As, err = x.session(); err != nil {
			return nil, err
		}
	}
	body, post, err := x.read()
	if err != nil {
		return nil, err
	}
	if !value.Truth(post) {
		post = value.NewDict()
	}
	headers := value.NewDict()
	for name, values := range x.Header {
		if name != tokenHeader && name != "Cookie" {
			headers.Set(name, strings.Join(values, ", "))
		}
	}
	headers.Set("Host", x.Host).Set("Remote-Addr", addressOf(x.Request))
	request.Data = value.NewDict("body", body, "post", post, "headers", headers)
	return value.NewDict("success", true), s.call(x.Context(), bus.VerbHook, request, nil)
}
