package iceberg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const (
	topic   = "steps"
	hour    = 3600
	oneDay  = 24 * hour
	aWeek   = 7 * oneDay * time.Second
	leading = `{"name":"time","type":"double"}`
)

type failer interface {
	Helper()
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t failer, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got\n%v\nwant\n%v", got, want)
	}
}

// lake is a study with a warehouse.
type lake struct {
	*jobtest.Study
	*Warehouse
	t         *testing.T
	folder    string
	retention time.Duration
	offset    int
}

func newLake(t *testing.T) *lake {
	l := &lake{Study: jobtest.New(t), t: t, retention: aWeek}
	l.Log = slog.New(slog.DiscardHandler)
	return l.elsewhere()
}

// elsewhere gives the same study with a new warehouse.
func (l *lake) elsewhere() *lake {
	other := *l
	other.folder = l.t.TempDir()
	other.Warehouse = &Warehouse{"file://" + other.folder, target.Local(other.folder, target.LocalOptions{State: other.folder})}
	return &other
}

func (l *lake) useTemplate(text string) {
	var err error
	l.Template, err = route.New(route.Options{Format: text, Extension: ".csv"})
	must(l.t, err)
}

func (l *lake) options() Options {
	template := l.Template
	if template == nil {
		template, _ = route.New(route.Options{})
	}
	return Options{Retention: l.retention, Log: l.Log, Observe: l.Observe, Tree: tree.Tree{
		Target: l.Target, Template: func(string) *route.Template { return template }, Formats: tree.Formats(), Compressions: tree.Compressions(),
	}}
}

// step is a record whose number is also its second after noon.
func step(user string, n int) any {
	return avrotest.Numbered("trial", user, float64(jobtest.Noon+n), n)
}

// schemaOf gives that of a RADAR record whose value has these fields.
func schemaOf(fields string) string {
	return strings.Replace(avrotest.NumberedSchema, leading+`,{"name":"n","type":"long"}`, fields, 1)
}

func record(user string, value map[string]any) any {
	return map[string]any{"key": map[string]any{"projectId": "trial", "userId": user, "sourceId": "phone"}, "value": value}
}

func (l *lake) upload(records ...any) { l.uploadAs(avrotest.NumberedSchema, records...) }

func (l *lake) uploadAs(schema string, records ...any) {
	l.t.Helper()
	l.Put(jobtest.Name(topic, l.offset), avrotest.File{Schema: schema}.Bytes(records...))
	l.offset += len(records)
	l.Run()
}

// try syncs, and starts the study's counts anew.
func (l *lake) try() error {
	l.Job()
	return l.Sync(l.t.Context(), l.options())
}

func (l *lake) sync() *lake {
	l.t.Helper()
	must(l.t, l.try())
	return l
}

// recordErasure does only the part of erase that tables go by.
func (l *lake) recordErasure(ids Erasure) {
	l.record(catalog.Erasure{Participant: catalog.Participant{Project: strings.Join(ids.Projects, ""), User: strings.Join(ids.Users, "")}, Span: catalog.Always})
}

func (l *lake) record(one catalog.Erasure) {
	recorded, err := catalog.ReadErasures(l.t.Context(), l.Target)
	must(l.t, err)
	_, err = recorded.Just(one).Prove(one, time.Now(), 0).Record(l.t.Context(), l.Target)
	must(l.t, err)
}

// hinted reads the version that a reader would. It is nil if there is none.
func (l *lake) hinted() *topicTable {
	l.t.Helper()
	t := &topicTable{Warehouse: l.Warehouse, topic: topic}
	hint, _, err := t.readFile(l.t.Context(), hintFile)
	if os.IsNotExist(err) {
		return nil
	}
	must(l.t, err)
	t.text, _, err = t.readFile(l.t.Context(), "metadata/v"+string(hint)+".metadata.json")
	must(l.t, err)
	must(l.t, json.Unmarshal(t.text, &t.metadata))
	return t
}

func (l *lake) filesOf(t *topicTable, of snapshot) (files []dataFile) {
	l.t.Helper()
	manifests, err := t.manifests(l.t.Context(), of)
	must(l.t, err)
	for _, manifest := range manifests {
		entries, err := t.entries(l.t.Context(), manifest)
		must(l.t, err)
		for _, entry := range entries {
			files = append(files, describe(entry))
		}
	}
	return files
}

func (l *lake) dataFiles() []dataFile { return l.filesOf(l.hinted(), l.hinted().current()) }

// rowsOf gives each row without its nulls, and checks that its file is sorted and is as the manifest says.
func (l *lake) rowsOf(t *topicTable, of snapshot) (rows []map[string]any) {
	l.t.Helper()
	for _, file := range l.filesOf(t, of) {
		content, err := t.read(l.t.Context(), file.address)
		must(l.t, err)
		inFile := decode(l.t, content)
		var last position
		for i, row := range inFile {
			at := position{micros: noTime}
			at.project, _ = row["projectId"].(string)
			at.user, _ = row["userId"].(string)
			if micros, hasTime := row["time"].(json.Number); hasTime {
				at.micros, _ = micros.Int64()
			}
			at.day = dayOf(at.micros)
			if at.partition != file.partition || !file.mayHoldUser(at.user) || !file.times.overlaps(span{at.micros, at.micros + 1}) || i > 0 && at.compare(last) < 0 {
				l.t.Fatalf("%v is out of place in %+v", row, file)
			}
			last = at
		}
		equal(l.t, []int64{file.rows, file.size}, []int64{int64(len(inFile)), int64(len(content))})
		rows = append(rows, inFile...)
	}
	equal(l.t, []string{of.Summary["total-records"]}, []string{fmt.Sprint(len(rows))})
	return rows
}

func decode(t failer, content []byte) (rows []map[string]any) {
	reader := transcode.New("parquet", "")
	defer reader.Close()
	must(t, reader.Open(bytes.NewReader(content), ""))
	for block, err := reader.Next(); err != io.EOF; block, err = reader.Next() {
		must(t, err)
		schema, err := avro.ParseSchema([]byte(block.Schema))
		must(t, err)
		encoder, err := format.JSON{}.NewEncoder(schema, nil)
		must(t, err)
		var d avro.Decoder
		d.Reset(block.Data)
		for range block.Records {
			line, _ := encoder.Encode(nil, &d)
			decoder := json.NewDecoder(bytes.NewReader(line))
			decoder.UseNumber()
			var row map[string]any
			must(t, decoder.Decode(&row))
			rows = append(rows, withoutNulls(row).(map[string]any))
		}
	}
	return rows
}

// withoutNulls also drops what holds nothing else, since that has a column only once another row needs it.
func withoutNulls(value any) any {
	switch nested := value.(type) {
	case map[string]any:
		maps.DeleteFunc(nested, func(_ string, member any) bool { return withoutNulls(member) == nil })
		if len(nested) == 0 {
			return nil
		}
	case []any:
		for i, item := range nested {
			nested[i] = withoutNulls(item)
		}
		if !slices.ContainsFunc(nested, func(item any) bool { return item != nil }) {
			return nil
		}
	}
	return value
}

// rows gives the current ones, sorted: these columns with a colon between them, or else JSON of all but the first four.
func (l *lake) rows(columns ...string) (lines []string) {
	l.t.Helper()
	t := l.hinted()
	if t == nil {
		return nil
	}
	for _, row := range l.rowsOf(t, t.current()) {
		var cells []string
		for _, column := range columns {
			cells = append(cells, fmt.Sprint(row[column]))
		}
		if columns == nil {
			for _, column := range []string{"projectId", "userId", "sourceId", "time"} {
				delete(row, column)
			}
			text, _ := json.Marshal(row)
			cells = []string{string(text)}
		}
		lines = append(lines, strings.Join(cells, ":"))
	}
	slices.Sort(lines)
	return lines
}

func (l *lake) steps() []string { return l.rows("userId", "n") }

func (l *lake) holds(steps ...string) {
	l.t.Helper()
	equal(l.t, l.steps(), slices.Sorted(slices.Values(steps)))
}

func (l *lake) columns() (columns []string) {
	for _, c := range columnsOf(l.hinted().schemaOf(l.hinted().current()).Fields())[timeColumn:] {
		columns = append(columns, c.Name+" "+c.Type)
	}
	return columns
}

// stored gives all files of the table.
func (l *lake) stored() map[string][]byte {
	l.t.Helper()
	files := map[string][]byte{}
	for name, err := range l.Storage.List(l.t.Context(), target.Path{Name: topic + "/"}) {
		must(l.t, err)
		files[name], err = l.Storage.ReadState(l.t.Context(), name)
		must(l.t, err)
	}
	return files
}

// isTidy checks that each snapshot can be read, and that there is no file which none of them needs.
func (l *lake) isTidy() {
	l.t.Helper()
	t, files := l.hinted(), l.stored()
	for _, s := range t.Snapshots {
		l.rowsOf(t, s)
		delete(files, t.path(t.nameOf(s.ManifestList)))
		manifests, err := t.manifests(l.t.Context(), s)
		must(l.t, err)
		for _, manifest := range manifests {
			delete(files, t.path(t.nameOf(manifest.FilePath())))
		}
		for _, file := range l.filesOf(t, s) {
			delete(files, t.path(t.nameOf(file.address)))
		}
	}
	for name := range files {
		if versionOf(filepath.Base(name)) == 0 && name != t.path(hintFile) {
			l.t.Fatalf("%s is an orphan", name)
		}
	}
}
