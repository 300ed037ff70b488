package expression_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"natron/internal/expression"
	"natron/internal/value"
)

func TestExpressions(t *testing.T) {
	data := value.NewDict("n", 2, "disk", value.NewDict("used", 95.5, 80, "http"), "hosts", value.NewList("a", value.NewDict("up", true)))
	vars := expression.From(value.NewDict("data", data, "minion", nil))
	for source, want := range map[string]string{
		"data.disk.used > 90 and minion == nil":        "true",
		"data['disk']['80']":                           "http",
		"data.disk.used + len(data.disk)":              "97.5",
		"data.hosts[1].up && 'a' in data.hosts":        "true",
		"data?.no?.such ?? 'default'":                  "default",
		"'n' in data":                                  "true",
		"let key = 'n'; data[key] + data.n":            "4",
		"$env.data.n":                                  "unknown name $env",
		"data.disk?.used":                              "95.5",
		"data.no?.such.thing":                          "<nil>",
		"data.n == 2 or data.no.such":                  "true",
		"let data = {n: 5}; data.n":                    "cannot redeclare data",
		"any(data.hosts, # == 'a') and data.n in 1..3": "true",
		"data.no.such":                                 "data.no is nil, so it has no key 'such'",
		"data.n >":                                     "is not an expression over data, minion: unexpected token EOF",
		"1 < data.n < 3":                               "true",
		"data.hosts[0] + string(data.n)":               "a2",
		"pillar.x":                                     "unknown name pillar",
		"now()":                                        "unknown name now",
	} {
		e, err := expression.Compile(source, "data", "minion")
		var got any = err
		if err == nil {
			if got, err = e.Eval(vars); err != nil {
				got = err
			}
		}
		if text := fmt.Sprint(got); text != want && (err == nil || !strings.Contains(text, want)) {
			t.Errorf("%s gave %v; want %s", source, got, want)
		}
	}
}

func TestConditionMustBeBoolean(t *testing.T) {
	e, err := expression.Compile("ret", "ret")
	if err != nil {
		t.Fatal(err)
	}
	for ret, fails := range map[any]bool{nil: false, false: false, "yes": true, 1: true} {
		if truth, err := e.Test(func(string) any { return ret }); truth || (err != nil) != fails {
			t.Errorf("%v gave %v, %v", ret, truth, err)
		}
	}
}

func TestRates(t *testing.T) {
	for text, want := range map[any]expression.Rate{
		"3/1h": {3, time.Hour}, "20 / 90": {20, 90 * time.Second}, "1/2d": {1, 48 * time.Hour}, "0/1h": {}, "3/0": {}, "3": {}, 3: {}, "3/soon": {},
	} {
		var got expression.Rate
		if err := got.ParseArg(text); got != want || (err == nil) != (want.Count > 0) {
			t.Errorf("%v gave %v, %v", text, got, err)
		}
	}
}
