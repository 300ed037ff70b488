package target

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	rangeTimeout   = 30 * time.Second
	maxRangeAnswer = 16 << 20
)

// rangeTerm is R@, which Salt tests against the fqdn grain.
func rangeTerm(server, expr string) (predicate, error) {
	names, err := expandRange(server, expr)
	listed := listTerm(names)
	return func(m Minion) bool { return listed(Minion{ID: m.Grains.Text("fqdn")}) }, err
}

// expandRange asks a range server for the hosts of an expression. Where Salt falls back to every minion, it fails.
func expandRange(server, expr string) ([]string, error) {
	names, err := askRange(server, expr)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnanswerable, err)
	}
	return names, nil
}

func askRange(server, expr string) ([]string, error) {
	if server == "" {
		return nil, errors.New("a range needs the range_server option")
	}
	client := http.Client{Timeout: rangeTimeout}
	answer, err := client.Get("http://" + server + "/range/list?" + strings.ReplaceAll(url.QueryEscape(expr), "+", "%20"))
	if err != nil {
		return nil, fmt.Errorf("asking the range server: %w", err)
	}
	defer func() { _ = answer.Body.Close() }()
	if complaint := answer.Header.Get("RangeException"); complaint != "" || answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the range server refused it: %s", cmp.Or(complaint, answer.Status))
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, answer.Body, maxRangeAnswer))
	if err != nil {
		return nil, fmt.Errorf("reading the range server's answer, of at most 16 MiB: %w", err)
	}
	return strings.Fields(string(body)), nil
}
