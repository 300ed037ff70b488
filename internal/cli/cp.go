package cli

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
)

const copyChunk = 1 << 20

// copier is one run of salt-cp. The files travel as the arguments of jobs, which Salt's own minions take too.
type copier struct {
	cfg      *config.Config
	request  bus.Publish
	compress bool
	results  *value.Dict // by minion, then by path
	failed   bool
}

func runCopy(ctx context.Context, in *invocation) error {
	flags := in.configFlags()
	out := flags.outputFlags()
	target := in.targetFlags()
	timeout := in.flags.Float64P("timeout", "t", 0, "seconds for a minion to take each job")
	chunked := in.flags.Bool("chunked", false, "copy in pieces, which allows folders and large files")
	plain := in.flags.BoolP("no-compression", "n", false, "do not compress the pieces")
	words, err := in.parse()
	if err != nil {
		return err
	}
	if len(words) < 3 {
		return in.usageError("name a target, what to copy, and where to")
	}
	c := &copier{request: target.request(words[0]), compress: !*plain, results: value.NewDict()}
	c.request.Timeout = time.Duration(*timeout * float64(time.Second))
	if c.cfg, err = flags.load(config.Master); err != nil {
		return err
	}
	if err := out.open(c.cfg); err != nil {
		return err
	}
	send := c.whole
	if *chunked {
		send = c.inPieces
	}
	if err := send(ctx, words[1:len(words)-1], words[len(words)-1]); err != nil {
		return err
	}
	if err := out.print(c.results, "", c.failed); err != nil || !c.failed {
		return err
	}
	return exit(exitFailure)
}

// run sends one job, and passes on each return with the minions that gave none as failures.
func (c *copier) run(ctx context.Context, fun string, args module.Args, handle func(jobs.Ending)) error {
	c.request.Fun, c.request.Arg = fun, args.Pack().Items
	var jid string
	return publish(ctx, c.cfg, c.request, func(news bus.Progress) error {
		var e jobs.Ending
		if news.Ending == nil {
			jid = news.JID
			return nil
		}
		if err := module.BindKnown(&e, news.Ending); err != nil {
			return err
		}
		if e.Fate != jobs.Returned {
			e.Return = e.Fate.Explain(jid)
		}
		handle(e)
		return nil
	})
}

func (c *copier) whole(ctx context.Context, sources []string, dest string) error {
	files := value.NewDict()
	for _, source := range sources {
		content, err := os.ReadFile(source)
		if err != nil {
			return fmt.Errorf("%w; a folder needs --chunked", err)
		}
		files.Put(source, string(content))
	}
	return c.run(ctx, "cp.recv", module.Positional(files, dest), func(e jobs.Ending) {
		written, _ := e.Return.(*value.Dict)
		c.failed = c.failed || written.Len() == 0 || slices.ContainsFunc(written.Entries(), func(e value.Entry) bool { return e.Value != true })
		c.results.Put(e.Minion, e.Return)
	})
}

func (c *copier) inPieces(ctx context.Context, sources []string, dest string) error {
	for _, source := range sources {
		info, err := os.Stat(source)
		if err != nil {
			return err
		}
		if !info.IsDir() && len(sources) == 1 && !strings.HasSuffix(dest, "/") {
			return c.file(ctx, source, dest)
		}
		parent := filepath.Dir(filepath.Clean(source))
		err = fs.WalkDir(os.DirFS(parent), filepath.Base(source), func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if !entry.IsDir() {
				return c.file(ctx, filepath.Join(parent, name), path.Join(dest, name))
			}
			if below, err := os.ReadDir(filepath.Join(parent, name)); err != nil || len(below) > 0 {
				return err
			}
			return c.piece(ctx, path.Join(dest, name), nil)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) file(ctx context.Context, source, dest string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		var encoded bytes.Buffer
		stages := []io.WriteCloser{base64.NewEncoder(base64.StdEncoding, &encoded)}
		if c.compress {
			stages = slices.Insert(stages, 0, io.WriteCloser(gzip.NewWriter(stages[0])))
		}
		n, err := io.Copy(stages[0], io.LimitReader(file, copyChunk))
		for _, stage := range stages {
			err = errors.Join(err, stage.Close())
		}
		if err == nil && (first || n > 0) {
			err = c.piece(ctx, dest, encoded.String(), !first, c.compress, int(info.Mode().Perm()))
		}
		if err != nil || n < copyChunk {
			return err
		}
	}
}

// piece sends later pieces only to the minions that have had all before, so that none gets a file with a hole.
func (c *copier) piece(ctx context.Context, dest string, args ...any) error {
	var whole []string
	err := c.run(ctx, "cp.recv_chunked", module.Positional(append([]any{dest}, args...)...), func(e jobs.Ending) {
		if !c.results.Has(e.Minion) {
			c.results.Put(e.Minion, value.NewDict())
		}
		if c.results.Dict(e.Minion).Put(dest, e.Return); e.Return == true {
			whole = append(whole, e.Minion)
		} else {
			c.failed = true
		}
	})
	if err == nil && len(whole) == 0 {
		return fmt.Errorf("no minion could write %s: %s", dest, value.Str(c.results))
	}
	c.request.Target, c.request.TargetType = value.ListOf(whole), "list"
	return err
}
