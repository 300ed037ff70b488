package api

import (
	"net/http"
	"testing"

	"natron/internal/value"
)

func FuzzBody(f *testing.F) {
	f.Add(formType, "client=local&tgt=*&fun=test.arg&arg=k=v&arg=[1]&kwarg={a: 1}")
	f.Add(jsonType, `{"client": "local_batch", "tgt": ["a"], "fun": ["a.b", "c.d"], "arg": [[], ["x"]], "batch": 2}`)
	f.Add(yamlType, "client: runner\r\nfun: &f test.arg\r\narg: [*f]\r\n")
	s := &server{clients: clientNames(), options: options{MaxBody: 1 << 20}}
	f.Fuzz(func(t *testing.T, contentType, body string) {
		data, err := parseBody(contentType, body)
		if err != nil && statusOf(err) >= http.StatusInternalServerError {
			t.Errorf("a bad body is taken for the server's fault: %v", err)
		}
		if chunk, ok := data.(*value.Dict); ok {
			if act, err := s.prepare(chunk, nil); act == nil && err == nil {
				t.Error("a chunk is neither taken nor refused")
			}
		}
	})
}
