package expression

import (
	"math/big"
	"slices"

	"github.com/expr-lang/expr/ast"

	"natron/internal/value"
)

// usage is the part of a value that an expression can see. Only that is converted for it, since a guard that
// reads one key may be run on a highstate's whole return.
type usage struct {
	whole bool
	keys  map[string]*usage
}

func (u *usage) key(name string) *usage {
	if u.keys == nil {
		u.keys = map[string]*usage{}
	}
	if u.keys[name] == nil {
		u.keys[name] = &usage{}
	}
	return u.keys[name]
}

// pathFinder follows names through constant keys. It is told of a node after that node's children.
type pathFinder struct {
	root  *usage
	names []string
	ends  map[ast.Node]*usage // the paths that no further key has extended
}

func (f *pathFinder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if slices.Contains(f.names, n.Value) {
			f.ends[n] = f.root.key(n.Value)
		}
		if n.Value == "$env" {
			for _, name := range f.names {
				f.root.key(name).whole = true
			}
		}
	case *ast.MemberNode:
		if key, constant := n.Property.(*ast.StringNode); constant && f.ends[n.Node] != nil {
			f.ends[n] = f.ends[n.Node].key(key.Value)
			delete(f.ends, n.Node)
		}
	}
}

func usageOf(tree ast.Node, names []string) *usage {
	f := &pathFinder{&usage{}, names, map[ast.Node]*usage{}}
	ast.Walk(&tree, f)
	for _, end := range f.ends {
		end.whole = true
	}
	return f.root
}

func (u *usage) convert(v any) any {
	d, isDict := v.(*value.Dict)
	if !isDict || u.whole {
		return plain(v)
	}
	seen := make(map[string]any, len(u.keys))
	for key, child := range d.All() {
		if read := u.keys[key]; read != nil {
			seen[key] = read.convert(child)
		}
	}
	return seen
}

func plain(v any) any {
	switch v := v.(type) {
	case *value.Dict:
		converted := make(map[string]any, v.Len())
		for key, child := range v.All() {
			converted[key] = plain(child)
		}
		return converted
	case *value.List, value.Tuple:
		items, _ := value.Items(v)
		converted := make([]any, len(items))
		for i, item := range items {
			converted[i] = plain(item)
		}
		return converted
	case value.Bytes:
		return string(v)
	case *big.Int:
		f, _ := value.Float(v)
		return f
	}
	return v
}
