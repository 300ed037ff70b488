package expression

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"natron/internal/value"
)

// readName is a function that no expression can name.
const readName = "read path"

// path is a name and the constant keys after it, such as data.disk.used.
type path []string

// pathFinder puts a call in the place of each path. Only what the path leads to is then converted for expr, since
// a guard that reads one key may be run on a highstate's whole return.
type pathFinder struct {
	names   []string
	paths   map[ast.Node]path
	env     *ast.IdentifierNode // the calls' own way to the [Vars]
	usesEnv bool
}

// Visit is told of a node after that node's children.
func (f *pathFinder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		f.usesEnv = f.usesEnv || n.Value == "$env" && n != f.env
		if slices.Contains(f.names, n.Value) {
			f.patch(node, path{n.Value})
		}
	case *ast.MemberNode:
		if key, constant := n.Property.(*ast.StringNode); constant && !n.Optional && !n.Method && f.paths[n.Node] != nil {
			f.patch(node, append(slices.Clip(f.paths[n.Node]), key.Value))
		}
	}
}

// patch makes a new call each time, since the parser uses a node twice, as in 1 < x < 3.
func (f *pathFinder) patch(node *ast.Node, p path) {
	ast.Patch(node, &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: readName},
		Arguments: []ast.Node{f.env, &ast.ConstantNode{Value: &p}},
	})
	f.paths[*node] = p
}

// read is called with the [Vars] and a path.
func read(args ...any) (any, error) {
	p := *args[1].(*path)
	v := args[0].(Vars)(p[0])
	for i, key := range p[1:] {
		d, isDict := v.(*value.Dict)
		if !isDict {
			return nil, fmt.Errorf("%s is %s, so it has no key '%s'", strings.Join(p[:i+1], "."), describe(v), key)
		}
		v = child(d, key)
	}
	return plain(v), nil
}

// child finds a key that is a number by its text, as in a whole dict that is converted.
func child(d *value.Dict, key string) any {
	if v, found := d.Lookup(key); found {
		return v
	}
	for text, v := range d.All() {
		if text == key {
			return v
		}
	}
	return nil
}

func describe(v any) string {
	if v == nil {
		return "nil"
	}
	return "of type " + value.TypeName(v)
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
