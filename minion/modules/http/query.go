package http

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"natron/internal/value"
	"natron/internal/version"
	"natron/minion/host"
	"natron/minion/modules/source"
)

// Request holds the arguments of a query, besides its URL.
type Request struct {
	Method     string      `arg:"method" default:"GET" doc:"the HTTP method"`
	Params     *value.Dict `arg:"params" doc:"added to the URL's query"`
	Data       any         `arg:"data" doc:"the body; a dict is sent as a form"`
	DataFile   string      `arg:"data_file" doc:"a local file that holds the body"`
	HeaderDict *value.Dict `arg:"header_dict" doc:"headers, by name"`
	HeaderList []string    `arg:"header_list" doc:"headers, as 'Name: value'"`
	Username   string      `arg:"username" doc:"for basic authentication"`
	Password   string      `arg:"password" doc:"for basic authentication"`
	Decode     bool        `arg:"decode" doc:"parse the answer, and return that under dict"`
	DecodeType string      `arg:"decode_type" default:"auto" doc:"json, yaml or plain; auto goes by the content type"`
	Headers    bool        `arg:"headers" doc:"return the answer's headers"`
	Text       bool        `arg:"text" doc:"return the body under text too"`
	TextOut    string      `arg:"text_out" doc:"a file to write the body to"`
	VerifySSL  *bool       `arg:"verify_ssl" doc:"check the server's certificate; the option of that name, or True"`
	CABundle   string      `arg:"ca_bundle" doc:"a file of the certificates to trust"`
	Cert       []string    `arg:"cert" doc:"a file with the client's certificate and key, or one file for each"`
	Agent      string      `arg:"agent" doc:"the User-Agent header"`
	RaiseError bool        `arg:"raise_error" default:"True" doc:"report a status outside 200 to 299 under error"`
	DecodeBody bool        `arg:"decode_body" default:"True" doc:"return the body as text where it is UTF-8"`
}

// Refused lists the arguments of Salt's http.query that natron lacks.
func Refused() []string {
	return strings.Fields(`auth cookies cookie_jar persist_session session_cookie_jar data_render header_file header_render
		headers_out decode_out stream streaming_callback header_callback handle formdata opts test test_url`)
}

// Ignored lists those that change nothing here.
func Ignored() []string { return []string{"backend", "hide_fields", "node", "port"} }

type limits struct {
	Timeout time.Duration `arg:"http_request_timeout" default:"3600" doc:"seconds that a whole query may take"`
	Connect time.Duration `arg:"http_connect_timeout" default:"20" doc:"seconds that connecting may take"`
	Verify  bool          `arg:"verify_ssl" default:"True" doc:"check servers' certificates"`
}

// Do makes the request. As in Salt, a server that fails or cannot be reached is reported under "error" in the
// result, and not as an error.
func (r Request) Do(ctx context.Context, h *host.Host, address string, withStatus bool) (*value.Dict, error) {
	request, err := r.build(ctx, address)
	if err != nil {
		return nil, err
	}
	client, err := r.client(h.View)
	if err != nil {
		return nil, err
	}
	answer, body, err := fetch(client, request) //nolint:bodyclose // fetch has read and closed it
	result := value.NewDict()
	if err != nil {
		if withStatus {
			result.Set("status", 0)
		}
		return result.Set("error", err.Error()), ctx.Err()
	}
	if result.Set("body", body); r.DecodeBody && utf8.Valid(body) {
		result.Set("body", string(body))
	}
	if r.RaiseError && answer.StatusCode/100 != 2 {
		return result.Set("status", answer.StatusCode).Set("error", fmt.Sprintf("HTTP %d: %s", answer.StatusCode, http.StatusText(answer.StatusCode))), nil
	}
	if withStatus {
		result.Set("status", answer.StatusCode)
	}
	if r.TextOut != "" {
		if err := h.WriteFile(r.TextOut, body, host.WriteOptions{}); err != nil {
			return nil, err
		}
	}
	return result, r.describe(result, answer.Header, string(body))
}

func fetch(client *http.Client, request *http.Request) (*http.Response, []byte, error) {
	answer, err := client.Do(request)
	if err != nil {
		return nil, nil, errors.Unwrap(err) // the outer error quotes the URL, which may hold a token
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(answer.Body, value.MaxText+1))
	if len(body) > value.MaxText {
		err = value.ErrTooLarge
	}
	return answer, body, err
}

func (r Request) describe(result *value.Dict, header http.Header, body string) (err error) {
	if r.Headers {
		headers := value.NewDict()
		for _, name := range slices.Sorted(maps.Keys(header)) {
			headers.Set(name, strings.Join(header[name], ","))
		}
		result.Set("headers", headers)
	}
	if r.Decode {
		format := r.DecodeType
		if format == "auto" {
			format = cmp.Or(header.Get("Content-Type"), "json")
		}
		var parsed any
		switch {
		case strings.Contains(format, "json"):
			parsed, err = value.ParseJSON("the answer", body)
			result.Set("dict", parsed)
		case strings.Contains(format, "yaml"):
			parsed, err = value.ParseYAML("the answer", body, false)
			result.Set("dict", parsed)
		case strings.Contains(format, "xml") || r.DecodeType != "auto" && format != "plain":
			return fmt.Errorf("natron cannot decode '%s'", format)
		default:
			r.Text = true
		}
	}
	if r.Text {
		result.Set("text", result.Get("body"))
	}
	return err
}

// form keeps the order of the keys, and repeats one that has a list.
func form(fields *value.Dict) string {
	var pairs []string
	for name, v := range fields.All() {
		for _, text := range value.Strings(v) {
			pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(text))
		}
	}
	return strings.Join(pairs, "&")
}

func (r Request) body() (string, error) {
	if r.DataFile != "" {
		text, err := os.ReadFile(r.DataFile)
		return string(text), err
	}
	switch data := r.Data.(type) {
	case nil:
		return "", nil
	case *value.Dict:
		return form(data), nil
	case value.Bytes:
		return string(data), nil
	}
	return value.Str(r.Data), nil
}

func (r Request) build(ctx context.Context, address string) (*http.Request, error) {
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(r.Method), address, strings.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the URL or the method is malformed: %w", cmp.Or(errors.Unwrap(err), err))
	}
	if r.Params.Len() > 0 {
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+form(r.Params), "&")
	}
	if request.Method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	request.Header.Set("User-Agent", cmp.Or(r.Agent, "Salt/"+version.Salt+" http.query()"))
	for name := range r.HeaderDict.All() {
		request.Header.Set(name, r.HeaderDict.Text(name))
	}
	for _, line := range r.HeaderList {
		name, text, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New("each item of header_list must be 'Name: value'")
		}
		request.Header.Set(strings.TrimSpace(name), strings.TrimSpace(text))
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if r.Username != "" {
		request.SetBasicAuth(r.Username, r.Password)
	}
	return request, nil
}

func (r Request) client(v *host.View) (*http.Client, error) {
	var l limits
	if err := v.Config.Decode(&l); err != nil {
		return nil, err
	}
	transport, err := source.Transport(v, !*cmp.Or(r.VerifySSL, &l.Verify))
	if err != nil {
		return nil, err
	}
	transport.DialContext, transport.TLSHandshakeTimeout = (&net.Dialer{Timeout: l.Connect}).DialContext, l.Connect
	if err := source.Trust(transport, r.CABundle); err != nil {
		return nil, err
	}
	if len(r.Cert) > 0 {
		certificate, err := tls.LoadX509KeyPair(r.Cert[0], r.Cert[len(r.Cert)-1])
		if err != nil {
			return nil, fmt.Errorf("cert: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{certificate}
	}
	return &http.Client{Transport: transport, Timeout: l.Timeout}, nil
}
