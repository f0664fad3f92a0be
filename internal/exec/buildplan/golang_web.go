package buildplan

import (
	"go/ast"
	"go/printer"
	"go/token"
	"slices"
	"strings"
)

// goWebMainWiring tells the shim, which refuses to serve a web app without what main adds to it.
const goWebMainWiring = `package main

func init() { addedByMain = %q }
`

// addedByMain returns the first call in main that wraps the entrypoint's handler or adds to it, or "".
// A web app's main does not run, so that call's middleware or routes would be lost.
func addedByMain(files []goFile, entrypoint string) string {
	for _, f := range files {
		for _, declaration := range f.syntax.Decls {
			if d, ok := declaration.(*ast.FuncDecl); ok && d.Recv == nil && d.Name.Name == "main" && d.Body != nil {
				return handlerNames{entrypoint: true}.firstChange(d.Body)
			}
		}
	}
	return ""
}

// handlerNames holds the entrypoint, and the variables that main gives its handler.
type handlerNames map[string]bool

func (names handlerNames) firstChange(body *ast.BlockStmt) string {
	for node := range ast.Preorder(body) {
		switch n := node.(type) {
		case *ast.AssignStmt:
			if variable, ok := n.Lhs[0].(*ast.Ident); ok && names.isHandler(n.Rhs[0]) {
				names[variable.Name] = true
			}
		case *ast.ValueSpec:
			if len(n.Values) > 0 && names.isHandler(n.Values[0]) {
				names[n.Names[0].Name] = true
			}
		case *ast.CallExpr:
			if names.changes(n) {
				return firstLineOf(n)
			}
		}
	}
	return ""
}

// isHandler reports whether an expression is the entrypoint's handler as it is.
func (names handlerNames) isHandler(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.Ident:
		return names[e.Name]
	case *ast.CallExpr:
		if calleeName(e) == "HandlerFunc" && len(e.Args) == 1 {
			return names.isHandler(e.Args[0])
		}
		return len(e.Args) == 0 && names.isHandler(e.Fun)
	}
	return false
}

func (names handlerNames) changes(call *ast.CallExpr) bool {
	name := calleeName(call)
	if names.isHandler(call) || hasAnyPrefix(name, "Listen", "Serve", "Run", "Start", "Shutdown", "Close", "Print") {
		return false
	}
	if method, ok := call.Fun.(*ast.SelectorExpr); ok && names.isHandler(method.X) {
		return true
	}
	mounts := (name == "Handle" || name == "HandleFunc") && len(call.Args) == 2 && firstLineOf(call.Args[0]) == `"/"`
	return !mounts && slices.ContainsFunc(call.Args, names.isHandler)
}

func calleeName(call *ast.CallExpr) string {
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		return selector.Sel.Name
	}
	return ""
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// firstLineOf returns an expression as source code, up to its first line break.
func firstLineOf(e ast.Expr) string {
	var text strings.Builder
	_ = printer.Fprint(&text, token.NewFileSet(), e) // it can print every expression
	if line, _, more := strings.Cut(text.String(), "\n"); more {
		return line + "…"
	}
	return text.String()
}
