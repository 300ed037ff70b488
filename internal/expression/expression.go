// Package expression is the small languages of rules and rollouts: expr-lang expressions, and rates.
//
// An expression is checked when it is compiled, can only read what it is given, and never panics. Any number of
// goroutines may run one at once.
package expression

import (
	"errors"
	"fmt"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"

	"natron/internal/value"
)

// Expr is a compiled expression.
type Expr struct {
	source  string
	program *vm.Program
}

// Vars gives the value of a name. It is asked only for the names that the expression reads.
type Vars func(name string) any

// Compile checks an expression over some names. Its error completes a sentence that begins with the key's name.
func Compile(source string, names ...string) (*Expr, error) {
	env := types.Map{}
	for _, name := range names {
		env[name] = types.Any
	}
	finder := &pathFinder{names: names, paths: map[ast.Node]path{}, env: &ast.IdentifierNode{Value: "$env"}}
	// The clock is left out, so that the same events always give the same decisions.
	program, err := expr.Compile(source, expr.Env(env), expr.DisableBuiltin("now"), expr.Function(readName, read), expr.Patch(finder))
	if err == nil && finder.usesEnv {
		err = errors.New("unknown name $env")
	}
	if err != nil {
		return nil, fmt.Errorf("is not an expression over %s: %w", strings.Join(names, ", "), oneLine(err))
	}
	return &Expr{source, program}, nil
}

// String is the expression as it was written.
func (e *Expr) String() string { return e.source }

// Eval returns the result in expr's own types: maps and slices, not dicts and lists.
func (e *Expr) Eval(vars Vars) (any, error) {
	result, err := expr.Run(e.program, vars)
	if err != nil {
		return nil, fmt.Errorf("`%s` failed: %w", e.source, oneLine(err))
	}
	return result, nil
}

// Test runs a condition. Nil, which a missing key gives, is false; any other result but a boolean is an error.
func (e *Expr) Test(vars Vars) (bool, error) {
	result, err := e.Eval(vars)
	truth, ok := result.(bool)
	if !ok && result != nil {
		err = fmt.Errorf("`%s` gave a %T, not true or false", e.source, result)
	}
	return truth, err
}

func oneLine(err error) error {
	if placed, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at column %d", placed.Message, placed.Column+1)
	}
	return err
}

// From serves the names from a dict.
func From(names *value.Dict) Vars { return names.Get }
