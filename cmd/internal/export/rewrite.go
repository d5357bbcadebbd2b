package export

import (
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// textMark ends the name of a variable that is wanted as text.
const textMark = "\x00"

// rewriter fits an expression to flat rows with gaps. It turns value.answers[0].score into
// one variable, "value.answers.0.score", and makes a comparison with a null false, as SQL does.
type rewriter struct {
	declared []string // by "let", and so no fields
}

// Visit is called for a node after its children.
func (r *rewriter) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.MemberNode:
		parent, ok := n.Node.(*ast.IdentifierNode)
		if name, constant := constantName(n.Property); ok && constant && !slices.Contains(r.declared, parent.Value) {
			ast.Patch(node, &ast.IdentifierNode{Value: strings.TrimPrefix(parent.Value+"."+name, "$env.")})
		}
	case *ast.BinaryNode:
		switch n.Operator {
		case "==", "!=", "in":
			r.markIfText(n)
		case "<", "<=", ">", ">=", "contains", "startsWith", "endsWith", "matches":
			r.markIfText(n)
			for _, name := range slices.Concat(operands(n.Left), operands(n.Right)) {
				present := &ast.BinaryNode{Operator: "!=", Left: &ast.IdentifierNode{Value: name}, Right: &ast.NilNode{}}
				*node = &ast.BinaryNode{Operator: "&&", Left: present, Right: *node}
			}
		case "&&", "and", "||", "or":
			nullIsFalse(&n.Left)
			nullIsFalse(&n.Right)
		}
	}
}

func constantName(property ast.Node) (string, bool) {
	switch p := property.(type) {
	case *ast.StringNode:
		return p.Value, true
	case *ast.IntegerNode:
		return strconv.Itoa(p.Value), true
	}
	return "", false
}

func (r *rewriter) markIfText(n *ast.BinaryNode) {
	for _, sides := range [][2]ast.Node{{n.Left, n.Right}, {n.Right, n.Left}} {
		if variable, ok := sides[0].(*ast.IdentifierNode); ok && isText(sides[1]) && !slices.Contains(r.declared, variable.Value) {
			variable.Value += textMark
		}
	}
}

func isText(node ast.Node) bool {
	if list, ok := node.(*ast.ArrayNode); ok {
		return len(list.Nodes) > 0 && !slices.ContainsFunc(list.Nodes, func(n ast.Node) bool { return !isText(n) })
	}
	_, ok := node.(*ast.StringNode)
	return ok
}

// operands gives the variables without which a value cannot be computed.
func operands(node ast.Node) (names []string) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return []string{n.Value}
	case *ast.UnaryNode:
		return operands(n.Node)
	case *ast.BuiltinNode:
		for _, argument := range n.Arguments {
			names = append(names, operands(argument)...)
		}
	case *ast.BinaryNode:
		if n.Operator != "??" {
			return append(operands(n.Left), operands(n.Right)...)
		}
	}
	return names
}

func nullIsFalse(node *ast.Node) {
	if _, ok := (*node).(*ast.IdentifierNode); ok {
		*node = &ast.BinaryNode{Operator: "??", Left: *node, Right: &ast.BoolNode{}}
	}
}

// variablesIn gives the fields that an expression uses, and the names that it declares itself.
func variablesIn(node ast.Node) (fields []field, declared []string) {
	var found variables
	ast.Walk(&node, &found)
	return slices.DeleteFunc(found.used, func(f field) bool { return slices.Contains(found.declared, f.variable) }), found.declared
}

type variables struct {
	used     []field
	declared []string
}

func (v *variables) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		v.declared = append(v.declared, n.Name)
	case *ast.IdentifierNode:
		column, asText := strings.CutSuffix(n.Value, textMark)
		if used := (field{n.Value, column, asText}); !slices.Contains(v.used, used) {
			v.used = append(v.used, used)
		}
	}
}
