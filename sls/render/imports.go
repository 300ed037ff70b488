package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"reflect"
	"strings"
	"sync"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render/jinja"
)

// fetched is the [host.Memo] of the files that a job's templates have brought in.
type fetched struct{ files sync.Map }

type fileKey struct {
	from      host.Files
	env, path string
}

// load finds a template as Salt does: ./x and ../x start from the folder of the last file that was loaded by a full
// path. Since that surprises, the folder of the file that asks is tried next.
func (s *session) load(name string, from *jinja.Template) (*jinja.Template, error) {
	if t := s.loaded[name]; t != nil {
		return t, nil
	}
	file, dir, relative := name, folder(name), isRelative(name)
	if relative {
		dir = cmp.Or(s.file.Text("tpldir"), folder(from.Path))
		file = path.Join(dir, name)
	}
	s.setFile(name, dir)
	t, err := s.parse(file)
	if relative && errors.Is(err, jinja.ErrNoTemplate) {
		return s.parse(path.Join(folder(from.Path), name))
	}
	if s.loaded == nil {
		s.loaded = map[string]*jinja.Template{}
	}
	s.loaded[name] = t
	return t, err
}

func isRelative(name string) bool {
	return strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../")
}

func (s *session) parse(file string) (*jinja.Template, error) {
	file = strings.TrimLeft(path.Clean(file), "/")
	text, err := s.fetch(file)
	if errors.Is(err, host.ErrNotFound) {
		return nil, fmt.Errorf("%w: '%s' is not in the environment '%s'", jinja.ErrNoTemplate, file, s.env())
	} else if err != nil {
		return nil, fmt.Errorf("cannot read '%s': %w", file, err)
	}
	t, err := jinja.Parse(file, text, s.options)
	if err == nil {
		t.Path = file
	}
	return t, err
}

func (s *session) fetch(file string) (string, error) {
	files := s.Source.Files
	if files == nil {
		files = s.View.Files
	}
	if files == nil || !fs.ValidPath(file) {
		return "", host.ErrNotFound
	}
	memo, key := &host.Memo[fetched](s.View).files, fileKey{files, s.env(), file}
	if !reflect.ValueOf(files).Comparable() {
		memo, key.from = &sync.Map{}, nil
	}
	if text, ok := memo.Load(key); ok {
		return text.(string), nil
	}
	data, err := host.ReadServed(s.ctx, files, s.env(), file)
	if err != nil {
		return "", err
	}
	text := value.TrimBOM(string(data))
	memo.Store(key, text)
	return text, nil
}
