// Package filters holds the filters and tests that Salt adds to Jinja. They raise as package py does.
package filters

import (
	"context"
	"errors"
	"maps"
	"os"
	"sync"

	"natron/minion/host"
	"natron/sls/render/py"
)

var table = sync.OnceValue(func() map[string]py.Func {
	all := map[string]py.Func{}
	for _, group := range []map[string]py.Func{
		serializers(), textFilters(), listFilters(), dictFilters(), digestFilters(), addressFilters(), fileFilters(),
	} {
		maps.Copy(all, group)
	}
	return all
})

// machineFilter finds the filters that ask the machine or its network.
func machineFilter(name string) func(context.Context, *host.View, any, py.Args) any {
	switch name {
	case "get_uid":
		return userID
	case "dns_check":
		return checkDNS
	case "http_query":
		return queryHTTP
	}
	return nil
}

// Has reports whether there is a filter of this name.
func Has(name string) bool { return table()[name] != nil || machineFilter(name) != nil }

// Filter finds a filter, or nil.
func Filter(ctx context.Context, v *host.View, name string) py.Func {
	if f := machineFilter(name); f != nil {
		return func(x any, a py.Args) any { return f(ctx, v, x, a) }
	}
	return table()[name]
}

func userID(ctx context.Context, v *host.View, x any, a py.Args) any {
	if a.Bind(); x == nil {
		return os.Geteuid()
	}
	user, err := v.User(ctx, py.AsText(x))
	if errors.Is(err, host.ErrNotFound) {
		return nil
	}
	return py.Must(user, err).UID
}

// Test finds a test, or nil.
func Test(name string) py.Func {
	switch name {
	case "list":
		return py.Unary(isList)
	case "match":
		return func(x any, a py.Args) any { return py.Must(regexpOf(a).Match(py.AsText(x))) != nil }
	}
	return nil
}

// with makes a filter that has these parameters after its input.
func with[R any](f func(x any, p py.Bound) R, params ...string) py.Func {
	return func(x any, a py.Args) any { return f(x, a.Bind(params...)) }
}

func onText[R any](f func(string) R) py.Func {
	return py.Unary(func(x any) R { return f(py.AsText(x)) })
}
