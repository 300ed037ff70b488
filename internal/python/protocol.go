package python

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
)

// A frame is four bytes of length and a msgpack dict, whose "op" says what it is:
//
//	call    to Python: id, name, args, lease, level (the least that is logged)
//	return  its answer: id, and value or error; spoiled
//	ask     from Python: id, call, name, args, and inline if the call's own thread asks
//	reply   its answer: id, and value or error
//	log     from Python: level, name, text

// Error is an exception. One that passes through Go and back into its process is raised there as itself.
type Error struct {
	// Class is the name of the exception's class. One that a [Handler] returns names a class of salt.exceptions.
	Class   string `arg:"class"`
	Message string `arg:"message"`
	// Deliberate says that it is one of salt.exceptions, whose message is meant for the operator as it is.
	Deliberate bool `arg:"deliberate"`
	// File and Line are the innermost place in a user's code. Stack has the places that led there.
	File  string   `arg:"file"`
	Line  int      `arg:"line"`
	Stack []string `arg:"stack"`
	Token string   `arg:"token"`
}

func (e *Error) Error() string {
	if e.Deliberate {
		return e.Message
	}
	return strings.Join(append([]string{strings.TrimSuffix(e.Class+": "+e.Message, ": ")}, e.Stack...), "\n  called from ")
}

func errorFrom(fields *value.Dict) error {
	raised := &Error{}
	if err := module.Bind(raised, fields); err != nil {
		return err
	}
	if raised.Deliberate || raised.File == "" {
		return raised
	}
	return &value.SourceError{File: raised.File, Line: raised.Line, Err: raised}
}

func errorFor(err error) *Error {
	sent := &Error{Class: "CommandExecutionError", Message: err.Error()}
	if raised, ok := errors.AsType[*Error](err); ok {
		sent.Class, sent.Token = raised.Class, raised.Token
	} else if _, ok := errors.AsType[*module.ArgumentError](err); ok {
		sent.Class = "SaltInvocationError"
	}
	return sent
}

// call is one call that Python has yet to answer.
type call struct {
	ctx      context.Context
	serve    Handler
	asks     chan *value.Dict
	returned chan *value.Dict
}

func (p *process) call(ctx context.Context, name string, args *value.Dict, serve Handler) (any, error) {
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	c, id := &call{asking, serve, make(chan *value.Dict, 1), make(chan *value.Dict, 1)}, int(p.lastID.Add(1))
	p.calls.Store(id, c)
	defer p.calls.Delete(id)
	spare := context.AfterFunc(ctx, func() { killGroup(p.cmd.Process) })
	defer func() {
		if !spare() {
			<-p.life.Done() // or the next call would be given a process that is about to die
		}
	}()
	if err := p.send(value.NewDict("op", "call", "id", id, "name", name, "args", args, "lease", p.lease, "level", p.logLevel(ctx))); err != nil {
		return nil, err
	}
	for {
		select {
		case ask := <-c.asks:
			p.answer(c, ask) // here, so that it has the caller's thread and umask
		case answer := <-c.returned:
			if failure := answer.Dict("error"); failure != nil {
				return nil, errorFrom(failure)
			}
			return answer.Get("value"), nil
		case <-p.life.Done():
			if ctx.Err() != nil {
				return nil, fmt.Errorf("the Python process was stopped: %w", context.Cause(ctx))
			}
			if len(c.returned) == 0 {
				return nil, context.Cause(p.life)
			}
		}
	}
}

func (p *process) answer(c *call, ask *value.Dict) {
	reply := value.NewDict("op", "reply", "id", ask.Get("id"))
	result, err := c.handle(ask)
	if err == nil {
		err = p.send(reply.Copy().Set("value", result))
	}
	if err != nil {
		_ = p.send(reply.Set("error", errorFor(err))) // an error's text can always be packed
	}
}

func (c *call) handle(ask *value.Dict) (result any, err error) {
	defer module.Recover(ask.Text("name"), &err)
	if c == nil || c.serve == nil {
		return nil, errors.New("natron cannot be called after the function that it called has returned")
	}
	result, err = c.serve(c.ctx, ask.Text("name"), ask.Dict("args"))
	return value.From(result), err
}

// send fails only for a message that cannot be packed. A write fails if the process has ended, and life says why.
func (p *process) send(message *value.Dict) error {
	body, err := value.Pack(message)
	if err != nil {
		return err
	}
	p.writing.Lock()
	defer p.writing.Unlock()
	var frames []byte
	if !p.greeted {
		if frames, err = greeting(); err != nil {
			return err
		}
		p.greeted = true
	}
	_, _ = p.requests.Write(appendFrame(frames, body))
	return nil
}

func appendFrame(to, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(to, uint32(len(body))), body...)
}

// receive passes on what Python sends, until it ends.
func (p *process) receive(from io.Reader) error {
	for {
		message, err := readFrame(from)
		if errors.Is(err, io.EOF) || errors.Is(err, os.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		p.answered.Store(true)
		p.dispatch(message)
	}
}

func readFrame(from io.Reader) (*value.Dict, error) {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > value.MaxPacked {
		return nil, errors.New("it wrote something else to standard output as it started")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(from, body); err != nil {
		return nil, err
	}
	return value.UnpackDict(body)
}

func (p *process) dispatch(message *value.Dict) {
	find := func(key string) *call {
		found, _ := p.calls.Load(message.Int(key))
		c, _ := found.(*call)
		return c
	}
	switch message.Text("op") {
	case "log":
		p.log.Log(context.Background(), slogLevel(message.Int("level")), message.Text("text"), "python", message.Text("name"))
	case "return":
		p.spoiled.CompareAndSwap(false, message.Get("spoiled") == true)
		if c := find("id"); c != nil && len(c.returned) == 0 {
			c.returned <- message
		}
	case "ask":
		if c := find("call"); c != nil && message.Get("inline") == true && len(c.asks) == 0 {
			c.asks <- message
		} else {
			go p.answer(c, message)
		}
	}
}

// slogLevel maps Python's levels, which run from 10 for debug to 40 for error.
func slogLevel(python int) slog.Level { return slog.LevelInfo + slog.Level((python-20)*4/10) }

func (p *process) logLevel(ctx context.Context) int {
	level := 5
	for level < 50 && !p.log.Enabled(ctx, slogLevel(level)) {
		level += 5
	}
	return level
}
