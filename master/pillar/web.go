package pillar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
)

const webTimeout = time.Minute

type webSettings struct {
	URL        string      `arg:"url,required"`
	WithGrains bool        `arg:"with_grains"`
	Headers    *value.Dict `arg:"header_dict"`
	User       string      `arg:"username"`
	Password   string      `arg:"password"`
	Namespace  string      `arg:"namespace"`
}

// web makes a source of a page. In its URL, %s stands for the minion's id, and with_grains <name> for a grain.
func web(parse parser) Source {
	return func(ctx context.Context, run *Run, settings any, _ *value.Dict) (*value.Dict, error) {
		var s webSettings
		if err := module.Convert(&s, settings); err != nil {
			return nil, fmt.Errorf("its setting %w", err)
		}
		address, err := s.address(run)
		if err != nil {
			return nil, err
		}
		text, err := s.get(ctx, address)
		if err != nil {
			return nil, err
		}
		data, err := parseMapping(parse, text)
		if s.Namespace != "" {
			data = value.NewDict(s.Namespace, data)
		}
		return data, err
	}
}

func (s webSettings) address(run *Run) (string, error) {
	// What a minion claims stays one word, wherever in the URL it stands.
	quote := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	address := strings.ReplaceAll(s.URL, "%s", quote(run.Host.Config.ID))
	for s.WithGrains {
		before, rest, found := strings.Cut(address, "<")
		name, after, closed := strings.Cut(rest, ">")
		if !found || !closed {
			break
		}
		grain, known := value.Traverse(run.grains, name, ":")
		if !known || strings.Trim(value.Str(grain), ".") == "" {
			return "", fmt.Errorf("the minion has no usable grain '%s'", name)
		}
		address = before + quote(value.Str(grain)) + after
	}
	return address, nil
}

func (s webSettings) get(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, webTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", errors.New("its url cannot be read")
	}
	for name, text := range s.Headers.All() {
		request.Header.Set(name, value.Str(text))
	}
	if s.User != "" {
		request.SetBasicAuth(s.User, s.Password)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", errors.Unwrap(err) // without the URL, which may hold a token
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the server answered %s", response.Status)
	}
	text, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, value.MaxText))
	return string(text), err
}
