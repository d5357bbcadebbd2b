package tree

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/pseudonym"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/spelling"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// This file tells a name in the settings that is misspelt from one that is meant for other topics.
// A topic is held if a name matches nothing where it applies, and nearly matches here.

// RecordedExclusions gives those under which a run last wrote a topic.
func RecordedExclusions(of *journal.Journal) (Exclusions, error) {
	shapes, err := recordedShapes(of)
	if len(shapes) == 0 {
		return Exclusions{}, err
	}
	return shapes[0].exclusions(), nil
}

// ForgottenField names a property by which earlier settings found each record's IDs, and which a template lacks. It may be blank.
func ForgottenField(of *journal.Journal, today *route.Template) (string, error) {
	shapes, err := recordedShapes(of)
	for _, name := range []string{"userField", "projectField"} {
		hasIt := func(shape recordedShape) bool { return shape.Template.Properties[name] != "" }
		if slices.ContainsFunc(shapes, hasIt) && today.Describe().Properties[name] == "" {
			return name, nil
		}
	}
	return "", err
}

// Spelled gives the paths in a schema that are excluded.
func (e Exclusions) Spelled(schema *avro.Type) []string { return convert.Spelled(schema, e.in(schema)) }

// MatchedIn gives the names that stand for something in a schema.
func (e Exclusions) MatchedIn(schema *avro.Type) []string {
	return slices.DeleteFunc(slices.Clone(e.Fields), func(name string) bool {
		one := Exclusions{Fields: []string{name}}
		if slices.Contains(e.AtAnyDepth, name) {
			one.AtAnyDepth = one.Fields
		}
		return len(one.Spelled(schema)) == 0
	})
}

// timeOrID matches the fields that nearly all topics have.
var timeOrID = regexp.MustCompile(`(?i)(^|\.)((project|user|source)Id|time(Start|End|Received|Completed|Notification|stamp)?|date(Time)?)$|^key\.(start|end)$`)

// SlipsIn gives, by name, a field of a schema that the name nearly matches, and that would be given out.
func (e Exclusions) SlipsIn(schema *avro.Type) map[string]string {
	matched := e.MatchedIn(schema)
	if len(matched) == len(e.Fields) {
		return nil
	}
	excluded := e.Spelled(schema)
	fields := slices.DeleteFunc(convert.Paths(schema, nil), func(field string) bool {
		return timeOrID.MatchString(field) || convert.Excludes(excluded, field)
	})
	slips := map[string]string{}
	for _, name := range e.Fields {
		near := slices.DeleteFunc(slices.Clone(fields), func(field string) bool { return !isSlipFor(name, field) })
		if len(near) > 0 && !slices.Contains(matched, name) {
			slips[name], _ = spelling.Nearest(name, near)
		}
	}
	return slips
}

// unionMember ends the name that Parquet and Avro's JSON give to one type of a field.
var unionMember = regexp.MustCompile(`^(.+\..+)\.(string|bytes|boolean|int|long|float|double)$`)

// isSlipFor also takes a name with too few or the wrong records before it, and several names that were typed as one.
func isSlipFor(name, field string) bool {
	if parts := unionMember.FindStringSubmatch(name); parts != nil && isSlipFor(parts[1], field) {
		return true
	}
	path := namedSteps(field)
	return slices.ContainsFunc(strings.FieldsFunc(name, func(c rune) bool { return strings.ContainsRune(",; ", c) }), func(name string) bool {
		typed := namedSteps(name)
		switch {
		case len(typed) == 0 || len(path) == 0:
			return false
		case field == "key" || field == "value":
			return len(typed) == 1 && spelling.IsNear(name, field)
		}
		tail := path[max(len(path)-len(typed), 0):]
		return strings.EqualFold(typed[len(typed)-1], path[len(path)-1]) ||
			spelling.IsNear(strings.Join(typed, "."), strings.Join(tail, ".")) || spelling.IsNear(name, field)
	})
}

// namedSteps leaves out indexes, and what stands for any index or key.
func namedSteps(path string) []string {
	return slices.DeleteFunc(strings.Split(path, "."), func(step string) bool { return strings.Trim(step, "#*0123456789") == "" })
}

// MisspeltField is the error that holds a topic for its slips. It is nil if there are none.
func MisspeltField(topic string, slips map[string]string) error {
	if len(slips) == 0 {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(slips)))
	return Usagef("the topic %s is held, since %q in excludeFields matches no field, but nearly matches its %s: "+
		"mend the name, or give the topic its own entry in topics, with its own excludeFields", topic, name, slips[name])
}

// NearEntries gives the entries in the settings that may be slips for a topic. One that has its own has none.
func NearEntries(topic string, entries []string) []string {
	if slices.Contains(entries, topic) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return !spelling.IsNear(entry, topic) })
}

// MisspeltTopic is the error that holds a topic for such an entry.
func MisspeltTopic(topic, entry string) error {
	return Usagef("the topic %s is held, since the entry %q in topics matches no topic, but nearly matches this one: "+
		"mend the name, or give the topic its own entry", topic, entry)
}

// checkOwnSpelling is [Topic.CheckSpelling] of the settings that the tree was opened with.
func (t *Topic) checkOwnSpelling(ctx context.Context) error {
	tree := &t.survey.tree
	if tree.Exclusions == nil {
		return nil
	}
	t.spellingCheck.Do(func() {
		addsNothing := func(entry string) bool {
			return slices.Equal(t.Exclusions.with(tree.Exclusions(entry)).Fields, t.Exclusions.with(Exclusions{}).Fields)
		}
		t.misspelt = t.CheckSpelling(ctx, tree.Exclusions, slices.DeleteFunc(NearEntries(t.Name, tree.NamedTopics), addsNothing))
	})
	return t.misspelt
}

// CheckSpelling refuses to give out what some settings were meant to keep in. It takes their exclusions, and
// those of their [NearEntries] that ask for more. Only in doubt does it look at the other topics.
func (t *Topic) CheckSpelling(ctx context.Context, excluded func(topic string) Exclusions, entries []string) error {
	given, slips := excluded(t.Name), map[string]string{}
	err := t.eachSchemaIf(ctx, len(given.Fields) > 0, func(schema *avro.Type) { maps.Copy(slips, given.with(t.Exclusions).SlipsIn(schema)) })
	maps.DeleteFunc(slips, func(name, _ string) bool { return !slices.Contains(given.Fields, name) })
	if err != nil || len(entries)+len(slips) == 0 {
		return err
	}
	all, err := t.survey.tree.Survey(ctx, Selection{}, ListedIfNeeded)
	if err != nil {
		return err
	}
	defer all.Close()
	for _, entry := range entries {
		if all.byName[entry] == nil {
			return MisspeltTopic(t.Name, entry)
		}
	}
	for _, other := range all.Topics {
		err := other.eachSchemaIf(ctx, len(slips) > 0, func(schema *avro.Type) {
			for _, name := range excluded(other.Name).MatchedIn(schema) {
				delete(slips, name)
			}
		})
		if err != nil {
			return err
		}
	}
	return MisspeltField(t.Name, slips)
}

func (t *Topic) eachSchemaIf(ctx context.Context, isNeeded bool, visit func(*avro.Type)) error {
	if !isNeeded {
		return nil
	}
	texts, err := t.typing.allTexts(ctx)
	for _, schema := range t.typing.parseAll(texts) {
		if list := t.survey.pseudonyms; list != nil { // a copy names its fields as it writes them
			texts = append(texts, list.NewRenamer(schema, map[*avro.Field]pseudonym.Role{}).Schema)
		}
	}
	for _, schema := range t.typing.parseAll(texts) {
		visit(schema)
	}
	return err
}
