// Package syntax parses Jinja, with Salt's tags, into trees that mean what Jinja2's do.
//
// gonja cuts the tokens and nests the tags; the arguments of tags, and expressions, are parsed here. A tree is never
// changed once it is made, so any number of renders may share it. Its depth is bounded.
package syntax

// Options are the settings of jinja_env that change how a text is read. An empty delimiter is Jinja's own.
type Options struct {
	BlockStart, BlockEnd       string
	VariableStart, VariableEnd string
	CommentStart, CommentEnd   string
	TrimBlocks, LstripBlocks   bool
	KeepTrailingNewline        bool
	Newline                    string
}

// Tree is a parsed template.
type Tree struct {
	Body   []*Stmt
	Blocks map[string]*Stmt
	Plain  bool // the source has no tag or comment
}

// ExprKind says what an [Expr] is, and so what its fields hold.
type ExprKind uint8

// The kinds of expression.
const (
	Const   ExprKind = iota // Value
	Name                    // Name
	List                    // [Args]
	Tuple                   // (Args)
	Dict                    // Args are keys and values in turn
	Attr                    // Args[0].Name
	Index                   // Args[0][Args[1]]
	Slice                   // Args[0][Args[1]:Args[2]:Args[3]]
	Call                    // Args[0](Args[1:]); Keys[i] is "", "*", "**" or the keyword of Args[i+1]
	Filter                  // Args[0]|Name(Args[1:]), with Keys as for Call
	Test                    // Args[0] is Name(Args[1:]), with Keys as for Call
	Not                     // not Args[0]
	Unary                   // Name Args[0]
	Binary                  // Args[0] Name Args[1]
	Concat                  // Args joined by ~
	And                     // Args[0] and Args[1]
	Or                      // Args[0] or Args[1]
	Compare                 // Args[0] Keys[0] Args[1] Keys[1] Args[2] ...
	Cond                    // Args[1] if Args[0], else Args[2] if there is one
	Capture                 // the text that Body writes
	Macro                   // Name, with the parameters Keys, whose last ones default to Args, and Body
	Import                  // the module Args[0]
)

// Flags qualify a node.
type Flags uint16

// The flags.
const (
	WithContext   Flags = 1 << iota // Import, Include
	IgnoreMissing                   // Include
	Recursive                       // For
	Scoped                          // Block
	Required                        // Block
	Private                         // Set: an import, which the template does not export in turn
	UsesVarargs                     // Macro
	UsesKwargs                      // Macro
	UsesCaller                      // Macro
	Escaping                        // any expression inside {% autoescape true %}
)

// Expr is an expression.
type Expr struct {
	Kind  ExprKind
	Flags Flags
	Line  int
	Name  string
	Value any
	Args  []*Expr
	Keys  []string
	Body  []*Stmt
}

// StmtKind says what a [Stmt] is, and so what its fields hold.
type StmtKind uint8

// The kinds of statement.
const (
	Text     StmtKind = iota // Text
	Print                    // Value
	Do                       // Value
	Set                      // Target = Value
	If                       // Body holds Branches
	Branch                   // Body if Value, which is nil for else
	For                      // for Target in Value if Test: Body, else Else
	With                     // Body in a scope of its own, with Target = Value
	Group                    // Body
	From                     // from Value import Target.Keys as Target.Args
	Include                  // Value
	Extends                  // Value
	Block                    // named Text, with Body
	Break                    //
	Continue                 //
)

// Stmt is text or a tag.
type Stmt struct {
	Kind                StmtKind
	Flags               Flags
	Line                int
	Text                string
	Target, Value, Test *Expr
	Body, Else          []*Stmt
}

// Walk shows each statement and each expression of body to the functions, in the order written.
func Walk(body []*Stmt, onStmt func(*Stmt), onExpr func(*Expr)) {
	var walk func(*Expr)
	walk = func(e *Expr) {
		if e != nil {
			onExpr(e)
			for _, arg := range e.Args {
				walk(arg)
			}
			Walk(e.Body, onStmt, onExpr)
		}
	}
	for _, s := range body {
		onStmt(s)
		walk(s.Value)
		walk(s.Test)
		Walk(s.Body, onStmt, onExpr)
		Walk(s.Else, onStmt, onExpr)
	}
}
