package target

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"natron/internal/value"
)

func dict(t testing.TB, text string) *value.Dict {
	data, err := value.ParseYAML("test", text, false)
	if err != nil {
		t.Fatal(err)
	}
	return data.(*value.Dict)
}

func fleet(t testing.TB) []Minion {
	return []Minion{
		{"api1", dict(t, `{os: Debian, ram: 2048, ipv4: [10.1.0.5], tags: [a, {zone: east}], mac: 'aa:bb', fqdn: api1.test}`), dict(t, `{tier: front, note: this or that}`)},
		{"api2", dict(t, `{os: Rocky, ram: 8192, ipv6: ['fd00::2'], site: {city: Oslo, 7: seven}, rule: '<3'}`), dict(t, `{tier: front, live: true}`)},
		{"sql1", dict(t, `{os: Debian, ram: '9999', ipv4: [10.2.0.5]}`), dict(t, `{tier: back, live: true}`)},
		{"new", nil, nil},
	}
}

func testOptions(t testing.TB) Options {
	return Options{Nodegroups: dict(t, `
either: api1 or sql1
names: api1,sql1
globs: [api*, new]
regex: api[12]
outer: not N@either
ring: N@ring
`)}
}

func selected(m *Matcher, minions []Minion) string {
	var ids []string
	for _, minion := range minions {
		if m.Match(minion) {
			ids = append(ids, minion.ID)
		}
	}
	return strings.Join(ids, " ")
}

func TestSelection(t *testing.T) {
	for _, c := range []struct {
		kind, expr, want string
		form             Form
	}{
		{"", "api?", "api1 api2", ""},
		{"glob", "api[1,2]", "api1 api2", ""},
		{"glob", "api* and not api1", "", ""},
		{"list", "new,sql1,gone", "sql1 new", ""},
		{"pcre", `(?!api).*\d`, "sql1", ""},
		{"pcre", "pi1", "", ""},
		{"grain", "os:deb*", "api1 sql1", ""},
		{"grain", "tags:zone:east", "api1", ""},
		{"grain", "mac:aa:bb", "api1", ""},
		{"grain", "site:city", "api2", ""},
		{"grain", "site:*:oslo", "api2", ""},
		{"grain", "site:7:seven", "api2", ""},
		{"grain_pcre", "os:(?:rocky|alma)", "api2", ""},
		{"pillar", "live:True", "api2 sql1", ""},
		{"pillar", "note:this or that", "api1", ""},
		{"pillar_exact", "tier:fr*", "", ""},
		{"compound_pillar_exact", "I@tier:back or J@tier:f.*", "sql1", ""},
		{"ipcidr", "10.1.0.0/255.255.0.0", "api1", ""},
		{"ipcidr", "fd00:0::2", "api2", ""},
		{"compound", "new or api* and G@os:Rocky", "api2 new", ""},
		{"compound", "api* not L@api1", "api2", ""},
		{"compound", "G|@mac|aa:bb", "api1", ""},
		{"compound", "( E@(api|sql)1 )", "api1 sql1", ""},
		{"compound", "N@either and I@tier:back", "sql1", ""},
		{"nodegroup", "names", "api1 sql1", ""},
		{"nodegroup", "regex", "api1 api2", ""},
		{"nodegroup", "outer", "api2 new", ""},
		{"nodegroup", "globs", "api1 api2 new", SeveralNames},
		{"glob", "new, sql*", "sql1 new", SeveralNames},
		{"compound", "not new,sql1", "api1 api2", SeveralNames},
		{"glob", "I@tier:back", "sql1", UntypedCompound},
		{"grain", "G@os:Rocky", "api2", UntypedCompound},
		{"grain", "ram:>2048", "api2", Comparison},
		{"grain", "ram:<=2048", "api1", Comparison},
		{"grain", "rule:<3", "api2", Comparison},
		{"pillar", "tier:front and not live:true", "api1", BooleanPaths},
		{"compound", "not(new or (E@(sql)))", "api1 api2", TightBrackets},
	} {
		t.Run(c.kind+" "+c.expr, func(t *testing.T) {
			m, err := Compile(c.expr, c.kind, testOptions(t))
			if err != nil {
				t.Fatal(err)
			}
			if got := selected(m, fleet(t)); got != c.want {
				t.Errorf("selected %q, want %q", got, c.want)
			}
			if forms := m.Forms(); len(forms) > 1 || append(forms, "")[0] != c.form {
				t.Errorf("forms %q, want %q", forms, c.form)
			}
		})
	}
}

func TestEventDataHasNoForms(t *testing.T) {
	for _, c := range [][2]string{
		{"glob", "api1,sql1"}, {"glob", "x *"}, {"glob", "G@os:Debian"}, {"grain", "ram:>1"},
		{"pillar", "tier:x or tier:back"}, {"compound", "not (api1 or new)"}, {"compound", "x *"},
	} {
		if m, err := Compile(c[1], c[0], Options{Literal: true}); err == nil && selected(m, fleet(t)) != "" {
			t.Errorf("%s selected %s", c, selected(m, fleet(t)))
		}
	}
}

func TestMalformed(t *testing.T) {
	for _, c := range [][3]string{
		{"compound", "", "ends where"},
		{"compound", "a and", "ends where"},
		{"compound", "or a", "before 'or'"},
		{"compound", "( a", "not closed"},
		{"compound", "a )", "before ')'"},
		{"compound", "a G@b:c", "before 'G@b:c'"},
		{"compound", strings.Repeat("not ", 1000) + "a", "nested"},
		{"compound", "not N@none", "not defined"},
		{"nodegroup", "ring", "contains itself"},
		{"grain", "os", "key:value"},
		{"grain", strings.Repeat("*:", 50) + "a", "'*' keys"},
		{"grain_pcre", "os:(", "("},
		{"pcre", "(", "("},
		{"ipcidr", "10.0.0.0/40", "not an IP address"},
		{"range", "%a", "range_server"},
		{"data", "a:b", "no target type 'data'"},
	} {
		if _, err := Compile(c[1], c[0], testOptions(t)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %.30q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

func TestWhatItNeeds(t *testing.T) {
	for expr, want := range map[[2]string]string{
		{"glob", "a"}:                     "[a] true false false",
		{"list", "b,a,b"}:                 "[b a] true false false",
		{"glob", "a*"}:                    "[] false false false",
		{"glob", "a,b"}:                   "[] false false false",
		{"compound", "not L@a"}:           "[] false false false",
		{"compound", "a or S@10.0.0.0/8"}: "[] false true false",
		{"glob", "I@a:b"}:                 "[] false false true",
	} {
		m, err := Compile(expr[1], expr[0], Options{})
		if err != nil {
			t.Fatal(err)
		}
		ids, literal := m.Literal()
		if got := fmt.Sprint(ids, literal, m.NeedsGrains(), m.NeedsPillar()); got != want {
			t.Errorf("%s: got %s, want %s", expr, got, want)
		}
	}
}

func TestRange(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RequestURI() != "/range/list?%25front" {
			w.Header().Set("RangeException", "no such cluster")
		}
		_, _ = io.WriteString(w, "api2\napi1.test\n")
	}))
	defer server.Close()
	options := Options{RangeServer: server.Listener.Addr().String()}
	for expr, want := range map[[2]string]string{{"range", "%front"}: "api2", {"compound", "R@%front"}: "api1"} {
		if m, err := Compile(expr[1], expr[0], options); err != nil || selected(m, fleet(t)) != want {
			t.Errorf("%s did not select %s: %v", expr, want, err)
		}
	}
	if _, err := Compile("%back", "range", options); !errors.Is(err, ErrUnanswerable) {
		t.Errorf("a refusal gave %v", err)
	}
}

// expression returns a random expression over the targets "yes" and "no", and its truth.
func expression(t *rapid.T, depth int) (string, bool) {
	shape := rapid.IntRange(0, min(depth, 3)).Draw(t, "shape")
	if shape == 0 {
		name := rapid.SampledFrom([]string{"yes", "no", "E@(yes)", "L@no"}).Draw(t, "name")
		return name, strings.Contains(name, "yes")
	}
	space := rapid.SampledFrom([]string{"", " "}).Draw(t, "space")
	left, a := expression(t, depth-1)
	right, b := expression(t, depth-1)
	text := []string{"not " + left, left + " and " + right, left + " or " + right}[shape-1]
	return "(" + space + text + space + ")", []bool{!a, a && b, a || b}[shape-1]
}

func TestCompoundIsBooleanLogic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		expr, want := expression(t, 5)
		if m, err := Compile(expr, "compound", Options{}); err != nil || m.Match(Minion{ID: "yes"}) != want {
			t.Fatalf("%s is not %v: %v", expr, want, err)
		}
	})
}

func FuzzCompile(f *testing.F) {
	for _, seed := range []string{"not(a or (E@(b)))", "G|@a|*:b and N@outer", "ram:>=1 or *:*:x", "a[,b c", "S@::1/64 not J@a:.*", "())"} {
		f.Add(seed)
	}
	minions, options := fleet(f), testOptions(f)
	f.Fuzz(func(t *testing.T, expr string) {
		for _, kind := range []string{"compound", "glob", "grain"} {
			m, err := Compile(expr, kind, options)
			if err != nil {
				continue
			}
			ids, literal := m.Literal()
			for _, minion := range minions {
				if matched := m.Match(minion); literal && matched != slices.Contains(ids, minion.ID) {
					t.Errorf("%s %q: Literal and Match disagree on %s", kind, expr, minion.ID)
				}
			}
		}
	})
}

func BenchmarkTenThousandMinions(b *testing.B) {
	minions := make([]Minion, 10_000)
	for i := range minions {
		grains := value.NewDict("os", "Debian", "ram", i, "ipv4", []string{"127.0.0.1", fmt.Sprintf("10.0.%d.%d", i/256, i%256)})
		for n := range 70 {
			grains.Put(fmt.Sprint("grain", n), n)
		}
		minions[i] = Minion{fmt.Sprintf("web%05d.example.com", i), grains, value.NewDict("app", value.NewDict("tier", i%3))}
	}
	for _, expr := range []string{"web*7.*", `E@web\d+7\.`, "G@os:Debian", "G@absent:x", "S@10.0.3.0/24", "web* and G@ram:>50 and not I@app:tier:1"} {
		b.Run(expr, func(b *testing.B) {
			for b.Loop() {
				m, err := Compile(expr, "compound", Options{})
				if err != nil {
					b.Fatal(err)
				}
				selected(m, minions)
			}
		})
	}
}
