package erase

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file finds the schemas whose rows may name an erased ID anywhere, and takes out the fields that a JSON key has named after one.

// topicSchemas is what the writer schemas of a topic tell. The zero value has none.
type topicSchemas struct {
	// withUsers have a userId beside the owner's, and withID a field that is named after an erased ID. Both are by their own ID.
	withUsers, withID map[string]bool
}

func (e *erasure) readSchemas(topic *tree.Topic) topicSchemas {
	t := topicSchemas{map[string]bool{}, map[string]bool{}}
	for id, text := range topic.Journal.Catalog.WriterSchemas() {
		schema, err := avro.ParseSchema([]byte(text))
		if err != nil || e.Tree.Template(topic.Name).NewSigns(schema, nil).NamesOthers() {
			t.withUsers[id] = true
		}
		if _, changed := e.withoutIDFields([]byte(text)); changed {
			t.withID[id] = true
		}
	}
	return t
}

// mayUse also says yes for a file whose schemas are not all known.
func mayUse(entry *catalog.Entry, schemas map[string]bool) bool {
	if entry == nil || len(entry.Schemas) == 0 || len(entry.Foreign) > 0 || len(entry.Schemas) >= catalog.MaxSchemas {
		return len(schemas) > 0
	}
	return slices.ContainsFunc(entry.Schemas, func(id string) bool { return schemas[id] })
}

func (t topicSchemas) namesOthers(entry *catalog.Entry) bool { return mayUse(entry, t.withUsers) }
func (t topicSchemas) hasIDField(entry *catalog.Entry) bool  { return mayUse(entry, t.withID) }

// mayName tells that a file of others may have an erased ID all the same.
func (e *erasure) mayName(topic string, entry *catalog.Entry) bool {
	schemas := e.schemas[topic]
	if entry != nil && entry.Mentioned != nil {
		return schemas.hasIDField(entry) || slices.ContainsFunc(entry.Mentioned, e.isID)
	}
	return schemas.hasIDField(entry) || schemas.namesOthers(entry)
}

// withoutIDFields takes the text of a schema. Only one that was inferred from JSON has fields that its data has named.
func (s *scope) withoutIDFields(text []byte) (_ []byte, changed bool) {
	var schema map[string]any
	if !s.whole.Match(text) || !bytes.Contains(text, []byte(avro.InferredName)) || json.Unmarshal(text, &schema) != nil {
		return text, false
	}
	isID := func(field any) bool {
		name, _ := cmp.Or(field.(map[string]any)["radar.name"], field.(map[string]any)["name"]).(string)
		return s.isGone(catalog.Participant{Project: name, User: name})
	}
	var strip func(node any)
	strip = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, item := range node {
				strip(item)
			}
		case map[string]any:
			if fields, isRecord := node["fields"].([]any); isRecord && slices.ContainsFunc(fields, isID) {
				node["fields"], changed = slices.DeleteFunc(fields, isID), true
			}
			strip(slices.Collect(maps.Values(node)))
		}
	}
	if _, err := avro.ParseSchema(text); err == nil {
		strip(schema)
	}
	stripped, _ := json.Marshal(schema) // it came from JSON
	return stripped, changed
}

// mayStrip tells that no row needs such a field any more.
func (e *erasure) mayStrip(topic string) bool {
	return e.schemas[topic].hasIDField(nil) && !slices.Contains(slices.Collect(maps.Values(e.undecided)), causeColumn)
}

func (e *erasure) stripSchemas(topic string, change *journal.Change) {
	if !e.mayStrip(topic) {
		return
	}
	for id, text := range change.Catalog.WriterSchemas() {
		if stripped, changed := e.withoutIDFields([]byte(text)); changed {
			change.Catalog.ReplaceSchema(id, string(stripped))
		}
	}
}

// stripSchemaFiles comes before the journals forget that there is a need.
func (e *erasure) stripSchemaFiles(ctx context.Context) error {
	for topic := range e.schemas {
		if !e.mayStrip(topic) {
			continue
		}
		for folder := range e.folders {
			at := target.Path{Bucket: folder.Bucket, Name: folder.Name + "/" + route.SchemaName(topic)}
			if err := e.stripSchemaFile(ctx, at); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *erasure) stripSchemaFile(ctx context.Context, at target.Path) error {
	text, version, err := e.Tree.ReadSchemaFile(ctx, at)
	if err != nil {
		return unlessMissing(err)
	}
	stripped, changed := e.withoutIDFields(text)
	if !changed {
		return nil
	}
	e.files[at] = ErasedFile{Path: at.String(), Rewritten: true}
	return e.update(ctx, strayJournal, func(_ context.Context, change *journal.Change) error {
		return change.Stage(at, version, func(content target.Content) error {
			_, err := content.Write(stripped)
			return err
		})
	})
}
