package tree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file finds the schemas and the settings that wrote a topic's outputs, since text has no types of its own.

const (
	maxSchemaFile = 16 << 20
	// maxRemembered bounds each cache of a typing.
	maxRemembered = 1 << 12
)

// typing may be used concurrently.
type typing struct {
	tree  Tree
	topic string
	// schemaFiles has one of each size that the listing met. A schema file stays as it was first written,
	// so only the folders of those who joined later have the later versions.
	schemaFiles map[int64]target.Path

	mutex    sync.Mutex
	texts    map[string]string // the journal's schemas, by ID
	shapes   []recordedShape
	parsed   map[string]*avro.Type
	inFiles  map[target.Path]string // blank for a file that is missing
	writings map[string]*transcode.Writing
}

func newTyping(t Tree, topic string) *typing {
	return &typing{
		tree: t, topic: topic, texts: map[string]string{},
		parsed: map[string]*avro.Type{}, inFiles: map[target.Path]string{}, writings: map[string]*transcode.Writing{},
	}
}

func (t *typing) learn(journal *journal.Journal, shapes []recordedShape) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(journal.Catalog.WriterSchemas()) > len(t.texts) || len(shapes) > len(t.shapes) {
		maps.Copy(t.texts, journal.Catalog.WriterSchemas())
		t.shapes = shapes
		clear(t.writings)
	}
}

func remember[K comparable, V any](cache map[K]V, key K, value V) {
	if len(cache) == maxRemembered {
		clear(cache)
	}
	cache[key] = value
}

// parse gives the same type for the same text.
func (t *typing) parse(text string) (*avro.Type, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if known := t.parsed[text]; known != nil {
		return known, nil
	}
	schema, err := avro.ParseSchema([]byte(text))
	if err == nil {
		remember(t.parsed, text, schema)
	}
	return schema, err
}

// writingOf gives the same pointer for files that were written alike. With a [CorruptError], it lacks the schema beside the file.
func (t *typing) writingOf(ctx context.Context, file *File) (*transcode.Writing, error) {
	var entry catalog.Entry
	if file.Entry != nil {
		entry = *file.Entry
	}
	tellsAll := file.isVerified && entry.Shape != "" && len(entry.Schemas) > 0 && len(entry.Schemas) < catalog.MaxSchemas
	var beside string
	var damage error
	if !tellsAll {
		beside, damage = t.schemaInFile(ctx, target.Path{Bucket: file.Path.Bucket, Name: path.Join(path.Dir(file.Path.Name), route.SchemaName(t.topic))})
	}
	if damage != nil && !errors.As(damage, new(CorruptError)) {
		return nil, damage
	}
	key := fmt.Sprint(file.Encoding.Format.Extension(), entry.Shape, tellsAll, strings.Join(entry.Schemas, " "), catalog.ContentID(beside))
	t.mutex.Lock()
	writing := t.writings[key]
	t.mutex.Unlock()
	if writing != nil {
		return writing, damage
	}
	texts := append(t.textsOf(entry.Schemas), beside)
	if !tellsAll {
		all, err := t.allTexts(ctx)
		if err != nil {
			return nil, err
		}
		texts = append(texts, all...)
	}
	schemas := distinctBy(t.parseAll(texts), (*avro.Type).Text)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	writing = t.settingsOf(file.Encoding.Format, entry.Shape)
	writing.Schemas = schemas
	remember(t.writings, key, writing)
	return writing, damage
}

// settingsOf gives those of one shape or, for a blank ID, what is safe for all shapes of the format.
func (t *typing) settingsOf(of format.Format, shapeID string) *transcode.Writing {
	writing := new(transcode.Writing)
	switch of.(type) {
	case format.CSV:
	case format.JSON:
		writing.JSON = true
	default:
		writing.Format = of
	}
	var keeps, first []bool
	for _, shape := range t.shapes {
		if shape.Format == of.Extension() && (shapeID == "" || shapeID == shape.id) {
			keeps, first = append(keeps, shape.options.KeepFormulas), append(first, shape.Template.Rules == route.FirstRules)
			writing.ReadableValues = writing.ReadableValues || shape.options.ReadableValues
			writing.ExcludeFields = append(writing.ExcludeFields, shape.ExcludeFields...)
		}
	}
	all := func(answers []bool) bool { return len(answers) > 0 && !slices.Contains(answers, false) }
	writing.KeepFormulas, writing.OwnColumns = all(keeps), all(first)
	return writing
}

func (t *typing) textsOf(ids []string) (texts []string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, id := range ids {
		texts = append(texts, t.texts[id])
	}
	return texts
}

// allTexts gives the schemas of the journal, and those of the listing. A damaged file is reported with the outputs beside it.
func (t *typing) allTexts(ctx context.Context) ([]string, error) {
	t.mutex.Lock()
	ids := slices.Sorted(maps.Keys(t.texts))
	t.mutex.Unlock()
	texts := t.textsOf(ids)
	for _, at := range slices.SortedFunc(maps.Values(t.schemaFiles), catalog.ComparePaths) {
		text, err := t.schemaInFile(ctx, at)
		if err != nil && !errors.As(err, new(CorruptError)) {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// parseAll takes texts that were parsed before, or are blank.
func (t *typing) parseAll(texts []string) (schemas []*avro.Type) {
	for _, text := range texts {
		if schema, err := t.parse(text); err == nil {
			schemas = append(schemas, schema)
		}
	}
	return distinctBy(schemas, func(schema *avro.Type) string { return schema.Source })
}

func distinctBy(schemas []*avro.Type, textOf func(*avro.Type) string) []*avro.Type {
	met := map[string]bool{}
	return slices.DeleteFunc(schemas, func(schema *avro.Type) bool {
		text := textOf(schema)
		again := met[text]
		met[text] = true
		return again
	})
}

// schemaInFile is blank if there is no such file. One that holds no schema would turn numbers into text, so it is damage.
func (t *typing) schemaInFile(ctx context.Context, at target.Path) (string, error) {
	t.mutex.Lock()
	text, known := t.inFiles[at]
	t.mutex.Unlock()
	if known {
		return text, nil
	}
	content, _, err := t.tree.ReadSchemaFile(ctx, at)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%v: %w", at, err)
	}
	if err == nil {
		schema, err := t.parse(string(content))
		if err != nil {
			return "", CorruptError{fmt.Errorf("its schema file %v: %w", at, err)}
		}
		text = schema.Source
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	remember(t.inFiles, at, text)
	return text, nil
}

// ReadSchemaFile also gives the version that a commit names to replace it.
func (t Tree) ReadSchemaFile(ctx context.Context, at target.Path) (text []byte, version string, _ error) {
	file, err := t.Target.Open(ctx, at)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = file.Close() }()
	text, err = io.ReadAll(io.NewSectionReader(file, 0, min(file.Size(), maxSchemaFile)))
	return text, file.Version(), err
}

// Schemas gives those that the topic's rows were written with, as far as the state and the schema files tell, less the exclusions.
func (t *Topic) Schemas(ctx context.Context) ([]*avro.Type, error) {
	texts, err := t.typing.allTexts(ctx)
	if err != nil {
		return nil, err
	}
	schemas := t.typing.parseAll(texts)
	for i, schema := range schemas {
		schemas[i], _, err = t.without(schema)
		if err != nil {
			return nil, err
		}
	}
	return schemas, nil
}

// MayLackZone tells that some records of a schema may give their time without a zone.
func (t *Topic) MayLackZone(schema *avro.Type) bool {
	return slices.ContainsFunc(t.survey.recogniser.layoutsOf(t.Name), func(l layout) bool {
		field := l.template.TimeFieldOf(schema)
		return field.IsText || field.IsLocal
	})
}

// judgeTimes is for [Topic.exactTimes].
func (t *Topic) judgeTimes() bool {
	schemas := t.typing.parseAll(slices.Collect(maps.Values(t.Journal.Catalog.WriterSchemas())))
	for _, layout := range t.survey.recogniser.layoutsOf(t.Name) {
		for _, schema := range schemas {
			field := layout.template.TimeFieldOf(schema)
			// A key without the time lets a row replace one of another time, which then still bounds the entry.
			replaces := func(shape recordedShape) bool {
				return shape.Deduplicate && field.Name != "" && !format.NewKeyer(shape.deduplication(), shape.ExcludeFields).AlwaysCounts(field.Name)
			}
			if layout.shapes != nil && (field.IsText || field.IsLocal || slices.ContainsFunc(t.shapes, replaces)) {
				return false
			}
		}
	}
	return len(schemas) > 0
}
