package format

import (
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// plan is a schema type, compiled: all that can be decided without seeing a record is decided.
type plan struct {
	kind     avro.Kind
	source   *avro.Type
	excluded bool
	fields   []fieldPlan
	branches []*plan
	elem     *plan
	// special holds the array indexes and map keys that an exclusion reaches into.
	special map[string]*plan
	// shapes is set on a union whose branch decides the columns.
	shapes bool
}

type fieldPlan struct {
	*plan
	name  string
	label []byte // what precedes the value in JSON
}

// planner remembers plain plans, which keeps recursive and much-reused types small.
type planner map[*avro.Type]*plan

// compileRoot plans a whole record. A blank exclusion names no field.
func (known planner) compileRoot(schema *avro.Type, exclude []string) *plan {
	return known.compile(schema, slices.DeleteFunc(slices.Clone(exclude), func(path string) bool { return path == "" }))
}

// compile plans a type. Exclude holds dotted paths from it; the empty path is the type itself.
func (known planner) compile(t *avro.Type, exclude []string) *plan {
	if p, ok := known[t]; ok && len(exclude) == 0 {
		return p
	}
	p := &plan{kind: t.Kind, source: t, excluded: slices.Contains(exclude, "")}
	if p.excluded {
		return p
	}
	if len(exclude) == 0 {
		known[t] = p
	}
	for _, field := range t.Fields {
		label := append(appendJSONString(nil, []byte(field.Name), maxRowSize), ':')
		p.fields = append(p.fields, fieldPlan{known.compile(field.Type, below(exclude, field.Name)), field.Name, label})
	}
	for _, branch := range t.Branches {
		p.branches = append(p.branches, known.compile(branch, exclude))
		p.shapes = p.shapes || branch.Kind == avro.Record || branch.Kind == avro.Array || branch.Kind == avro.Map
	}
	if t.Elem != nil {
		p.elem = known.compile(t.Elem, nil)
		p.special = known.compileSpecial(t.Elem, exclude)
	}
	return p
}

func (known planner) compileSpecial(elem *avro.Type, exclude []string) map[string]*plan {
	if len(exclude) == 0 {
		return nil
	}
	special := map[string]*plan{}
	for _, path := range exclude {
		// A map key may itself hold dots.
		for end, c := range path + "." {
			if c == '.' {
				special[path[:end]] = known.compile(elem, below(exclude, path[:end]))
			}
		}
	}
	return special
}

// below gives the paths that lead through name, from there on.
func below(paths []string, name string) (rest []string) {
	for _, path := range paths {
		if tail, ok := strings.CutPrefix(path, name); ok && (tail == "" || tail[0] == '.') {
			rest = append(rest, strings.TrimPrefix(tail, "."))
		}
	}
	return rest
}
