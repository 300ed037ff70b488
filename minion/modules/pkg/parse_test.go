package pkg

import (
	"cmp"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestVersionOrder(t *testing.T) {
	for name, c := range map[string]struct {
		compare func(a, b string) int
		rising  string
	}{
		"deb": {compareDeb, "0.9 1.0~~ 1.0~rc1 1.0 1.0-1~bpo 1.0-1 1.0-1+b1 1.0a 1.0+x 1.0.0 1.9 1.10 1.99999999999999999999 1:0.1 10:0"},
		"rpm": {compareRPM, "0.9-1 1.0~rc1-1 1.0-1.el8 1.0-1.el9 1.0-2 1.0^git-1 1.0a-1 1.0.0-1 1.9-1 1.10-1 1:0.1-1"},
	} {
		versions := strings.Fields(c.rising)
		for i, a := range versions {
			for j, b := range versions {
				if got := c.compare(a, b); got != cmp.Compare(i, j) {
					t.Errorf("%s: %s against %s gives %d", name, a, b, got)
				}
			}
		}
	}
}

func TestVersionOrderIsThatOfTheRealPrograms(t *testing.T) {
	version := rapid.StringMatching(`([01]:)?[0-2][0-2ab.+~]{0,4}-[0-2][0-2a.~]{0,2}`)
	for program, agrees := range map[string]func(a, b string) bool{
		"dpkg": func(a, b string) bool {
			return exec.Command("dpkg", "--compare-versions", a, []string{"lt", "eq", "gt"}[compareDeb(a, b)+1], b).Run() == nil
		},
		"rpm": func(a, b string) bool {
			out, _ := exec.Command("rpm", "--eval", `%{lua:print(rpm.vercmp("`+a+`", "`+b+`"))}`).Output()
			return strings.TrimSpace(string(out)) == []string{"-1", "0", "1"}[compareRPM(a, b)+1]
		},
	} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				t.Skipf("this needs %s", program)
			}
			for seed := range 100 {
				if a, b := version.Example(2*seed), version.Example(2*seed+1); !agrees(a, b) {
					t.Errorf("%s orders %s and %s otherwise", program, a, b)
				}
			}
		})
	}
}

func TestRequirements(t *testing.T) {
	for _, c := range []struct {
		have, wanted string
		meets        bool
	}{
		{"2:1.5-1", "1.5-1", true}, {"2:1.5-1", "1:1.5-1", false}, {"2:1.5-1", "<3", false}, {"1.5-1", "1.5*", true}, {"1.5-1", "1.6*", false},
		{"1.5-1", ">= 1.5, <2", true}, {"2", ">=1.5,<2", false}, {"1.5", "!=1.5", false}, {"1.5", "<=1.5", true}, {"1.5", ">1.5", false},
	} {
		r, err := parseRequirement(c.wanted)
		if got := (matcher{compare: compareDeb}).meets(c.have, r); err != nil || got != c.meets {
			t.Errorf("%s against %s gives %v, %v", c.have, c.wanted, got, err)
		}
	}
	for _, bad := range []string{"=>1", ">", "1,,2"} {
		if _, err := parseRequirement(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestListingsOfEveryRelease(t *testing.T) {
	const wrapped = "Available Packages\na-very-long-name.noarch\n    1:2.0-1.el7   base\nzlib.s390  1.2-3  base\nzlib.src  1.2-3  source\nObsoleting Packages\nx.noarch 1-1 base\n"
	if got, want := parseListing(wrapped), (versions{"a-very-long-name": {"1:2.0-1.el7"}, "zlib.s390": {"1.2-3"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	for _, locks := range []string{"0:demo-web-1.2-1.*\nversionlock list done\n", "demo-web-0:1.2-1.*\n!other-0:1-1.*\n", "# Added on 2025-01-01\nPackage name: demo-web\nevr = 1.2-1\n"} {
		if got := parseLocks(locks); !reflect.DeepEqual(got, []string{"demo-web"}) {
			t.Errorf("%q gives %v", locks, got)
		}
	}
}

func FuzzVersionOrder(f *testing.F) {
	f.Add("1:1.0~a-1", "1.0^b")
	f.Fuzz(func(t *testing.T, a, b string) {
		for _, compare := range []func(a, b string) int{compareDeb, compareRPM} {
			if compare(a, b) != -compare(b, a) || compare(a, a) != 0 {
				t.Fatalf("%q and %q are not ordered", a, b)
			}
		}
	})
}
