package script

import "go.starlark.net/syntax"

// Writes are the keys that a script may set or remove on values that it did not create.
type Writes struct {
	Assigned, Removed []string
	// Converted are set to a number that int or float gives, which masks nothing.
	Converted []string
	// Computed is set if a key is not a literal.
	Computed bool
}

// findWrites collects x[key] = v, x.set(key, v) and x.remove(key), unless x is
// state, or a variable that is assigned a dict or list.
func findWrites(file *syntax.File) (writes Writes) {
	local := map[string]bool{"state": true}
	syntax.Walk(file, func(node syntax.Node) bool {
		if assignment, ok := node.(*syntax.AssignStmt); ok {
			name, isName := assignment.LHS.(*syntax.Ident)
			switch assignment.RHS.(type) {
			case *syntax.DictExpr, *syntax.ListExpr, *syntax.Comprehension:
				if isName {
					local[name.Name] = true
				}
			}
		}
		return true
	})
	add := func(keys *[]string, receiver, key syntax.Expr) {
		for index, ok := receiver.(*syntax.IndexExpr); ok; index, ok = receiver.(*syntax.IndexExpr) {
			receiver = index.X
		}
		if name, ok := receiver.(*syntax.Ident); ok && local[name.Name] {
			return
		}
		if literal, ok := key.(*syntax.Literal); ok && literal.Token == syntax.STRING {
			*keys = append(*keys, literal.Value.(string))
		} else {
			writes.Computed = true
		}
	}
	var addTargets func(target syntax.Expr)
	addTargets = func(target syntax.Expr) {
		switch target := target.(type) {
		case *syntax.IndexExpr:
			add(&writes.Assigned, target.X, target.Y)
		case *syntax.ParenExpr:
			addTargets(target.X)
		case *syntax.TupleExpr:
			for _, item := range target.List {
				addTargets(item)
			}
		}
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.AssignStmt:
			if target, ok := node.LHS.(*syntax.IndexExpr); ok && isNumeric(node.RHS) {
				add(&writes.Converted, target.X, target.Y)
			} else {
				addTargets(node.LHS)
			}
		case *syntax.CallExpr:
			method, isMethod := node.Fn.(*syntax.DotExpr)
			switch {
			case !isMethod || len(node.Args) == 0:
			case method.Name.Name == "set":
				add(&writes.Assigned, method.X, node.Args[0])
			case method.Name.Name == "remove":
				add(&writes.Removed, method.X, node.Args[0])
			}
		}
		return true
	})
	return writes
}

// isNumeric reports whether x is int(v) or float(v) of a whole value, or scales one.
func isNumeric(x syntax.Expr) bool {
	switch x := x.(type) {
	case *syntax.CallExpr:
		function, isName := x.Fn.(*syntax.Ident)
		if !isName || function.Name != "int" && function.Name != "float" || len(x.Args) != 1 {
			return false
		}
		_, isSlice := x.Args[0].(*syntax.SliceExpr)
		return !isSlice
	case *syntax.BinaryExpr:
		return (x.Op == syntax.STAR || x.Op == syntax.SLASH) && (isNumeric(x.X) || isNumeric(x.Y))
	}
	return false
}
