package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"pgregory.net/rapid"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func TestATableHoldsTheRowsOfATreeInAnyEncoding(t *testing.T) {
	for _, encoding := range []tree.Encoding{
		{Format: format.CSV{}, Compression: compress.Gzip()}, {Format: format.JSON{}, Compression: compress.Zip()},
		{Format: format.Parquet{}, Compression: compress.None()}, {Format: format.Avro{}, Compression: compress.None()},
	} {
		t.Run(encoding.Extension(), func(t *testing.T) {
			l := newLake(t)
			l.Format, l.Compression = encoding.Format, encoding.Compression
			l.upload(step("b.b", 7), step("ann", oneDay), avrotest.Numbered("trial", "ann", jobtest.Noon+0.000123, 5), step("b.b", 3))
			equal(t, l.sync().rows("projectId", "userId", "sourceId", "time", "n"), []string{
				"trial:ann:phone:1686830400000123:5", "trial:ann:phone:1686916800000000:86400",
				"trial:b.b:phone:1686830403000000:3", "trial:b.b:phone:1686830407000000:7",
			})
			equal(t, l.columns(), []string{"value_time double", "n long"})
			equal(t, []int{len(l.dataFiles())}, []int{2})
		})
	}
}

func TestASyncReadsOnlyWhatHasChangedAndWithNothingNewWritesNothing(t *testing.T) {
	l := newLake(t)
	l.upload(step("ann", 1), step("ann", hour), step("bob", 2), step("bob", oneDay))
	before := l.sync().stored()
	if after := l.sync().stored(); !maps.EqualFunc(before, after, bytes.Equal) || len(l.Opens()) > 0 {
		t.Fatalf("an idle sync read %v, and left %v", l.Opens(), slices.Collect(maps.Keys(after)))
	}
	l.upload(step("ann", 0))
	l.sync().holds("ann:0", "ann:1", "ann:3600", "bob:2", "bob:86400")
	equal(t, slices.Collect(maps.Keys(l.Opens())), []string{jobtest.Hour + ".csv"})
	equal(t, []int{l.Count(restructure.OutputWritten), len(l.hinted().Snapshots)}, []int{4, 2})
}

func TestSyncsAfterEachUploadGiveWhatOneSyncDoesUnderAnyTemplate(t *testing.T) {
	for seed, template := range []string{
		"", "${topic}/${filename}", "${projectId}/${topic}/${time:yyyyMM}/${userId}${attempt}${extension}", "${userId}/${topic}${attempt}${extension}", "${topic}${attempt}${extension}",
	} {
		t.Run(template, func(t *testing.T) {
			t.Parallel()
			l, random := newLake(t), rand.New(rand.NewPCG(uint64(seed), 0))
			l.useTemplate(template)
			l.Deduplication = format.Deduplication{Enable: true}
			want := map[string]bool{}
			for range 6 {
				var records []any
				for range 1 + random.IntN(5) {
					user, n := []string{"a.b", "ab", "cy"}[random.IntN(3)], random.IntN(4)*7*hour+random.IntN(2)*20*oneDay
					records = append(records, step(user, n))
					want[fmt.Sprint(user, ":", n)] = true
				}
				l.upload(records...)
				l.sync().holds(slices.Collect(maps.Keys(want))...)
			}
			equal(t, l.elsewhere().sync().rows("projectId", "userId", "time"), l.rows("projectId", "userId", "time"))
		})
	}
}

func TestRowsThatTheTreeLosesLeaveTheTable(t *testing.T) {
	l := newLake(t)
	l.Deduplication = format.Deduplication{Enable: true, DistinctFields: []string{"value.n"}}
	l.upload(step("ann", 1), step("ann", 2), step("bob", 3), step("cy", 4))
	l.sync()
	l.upload(avrotest.Numbered("trial", "ann", jobtest.Noon+9, 1))
	equal(t, l.sync().rows("n", "time")[:2], []string{"1:1686830409000000", "2:1686830402000000"})

	l.Lose(jobtest.Hour+".csv", 2)
	must(t, os.RemoveAll(filepath.Join(l.Out, "trial/bob")))
	must(t, restructure.Accept(t.Context(), restructure.AuditOptions{Tree: l.options().Tree, Log: l.Log, Observe: l.Observe, Report: func(restructure.OutputFault) {}}))
	l.sync().holds("ann:2", "cy:4")
	_, err := l.Job().Verify(t.Context(), true)
	must(t, err)
	l.sync().holds("ann:1", "ann:2", "bob:3", "cy:4")
}

func TestRowsWithoutATimeOrIDsAreKept(t *testing.T) {
	l := newLake(t)
	const schema = `{"type":"record","name":"R","fields":[{"name":"userId","type":["null","string"]},{"name":"time","type":["null","double"]},{"name":"n","type":"int"}]}`
	flat := func(user, time any, n int) any { return map[string]any{"userId": user, "time": time, "n": n} }
	l.uploadAs(schema, flat("ann", nil, 1), flat(nil, nil, 2), flat(nil, 5.0, 3), flat("ann", 5e13, 4))
	l.sync()
	l.uploadAs(schema, flat("ann", nil, 5), flat("ann", 5e13, 6))
	equal(t, l.sync().rows("n", "projectId", "userId", "time"), []string{
		"1:<nil>:ann:<nil>", "2:<nil>:<nil>:<nil>", "3:<nil>:<nil>:5000000", "4:<nil>:ann:<nil>", "5:<nil>:ann:<nil>", "6:<nil>:ann:<nil>",
	})
}

func TestAnErasureOfAPeriodTakesRowsBeyondTheCalendarAndKeepsThoseWithoutATime(t *testing.T) {
	const fields = `{"name":"time","type":["null","double"]},{"name":"n","type":"int"}`
	const flatSchema = `{"type":"record","name":"R","fields":[{"name":"userId","type":"string"},` + fields + `]}`
	for _, task := range []func(*lake) error{(*lake).eraseTask, (*lake).syncTask} {
		l := newLake(t)
		for n, at := range []any{nil, 3e11, -5e11, float64(jobtest.Noon)} {
			l.uploadAs(schemaOf(fields), record("ann", map[string]any{"time": at, "n": n}), record("bob", map[string]any{"time": at, "n": n}))
			l.uploadAs(flatSchema, map[string]any{"userId": "ann", "time": at, "n": 10 + n})
		}
		l.sync().record(catalog.Erasure{Participant: catalog.Participant{User: "ann"}, Span: catalog.Span{From: 0, Until: catalog.Always.Until}})
		must(t, task(l))
		l.holds("ann:0", "ann:10", "ann:2", "ann:12", "bob:0", "bob:1", "bob:2", "bob:3")
	}
}

func TestExcludedFieldsComeFromTheCatalogOrThePath(t *testing.T) {
	l := newLake(t)
	l.ExcludeFields = []string{"key.projectId", "key.userId", "value.time"}
	l.upload(step("a.b", 1))
	l.sync()
	l.upload(step("a.b", 2))
	equal(t, l.sync().rows("projectId", "userId", "time", "n"), []string{"trial:a.b:1686830400000000:1", "trial:a.b:1686830400000000:2"})
}

func TestAChangeOfSchemaWidensAColumnOrWritesTheTableAnew(t *testing.T) {
	l := newLake(t)
	upload := func(user, fields string, value map[string]any) {
		value["time"] = float64(jobtest.Noon)
		l.uploadAs(schemaOf(leading+","+fields), record(user, value))
		l.sync()
	}
	list := func(members string) string {
		return `{"name":"l","type":{"type":"array","items":{"type":"record","name":"I","fields":[` + members + `]}}}`
	}
	l.Format = format.JSON{}
	upload("ann", `{"name":"n","type":"int"},{"name":"x","type":"float"},`+list(`{"name":"a","type":"int"}`),
		map[string]any{"n": 1, "x": float32(0.5), "l": []any{map[string]any{"a": 1}}})
	upload("bob", `{"name":"n","type":"long"},{"name":"x","type":"double"},`+list(`{"name":"a","type":"int"},{"name":"b","type":"string"}`),
		map[string]any{"n": int64(1 << 40), "x": 0.1, "l": []any{map[string]any{"a": 2, "b": "new"}}})
	equal(t, []int{len(l.Opens())}, []int{1})
	upload("cy", `{"name":"n","type":"string"},{"name":"X","type":"boolean"},{"name":"userid","type":"long"}`, map[string]any{"n": "one", "X": true, "userid": int64(7)})
	equal(t, l.columns(), []string{"value_time double", "n string", "value_X boolean", "x double", "l list", "value_userid long"})
	equal(t, l.rows("userId", "n", "x", "l", "value_X", "value_userid"), []string{
		"ann:1:0.5:[map[a:1]]:<nil>:<nil>", "bob:1099511627776:0.1:[map[a:2 b:new]]:<nil>:<nil>", "cy:one:<nil>:<nil>:true:7",
	})
	equal(t, []int{len(l.hinted().Snapshots)}, []int{3})
	l.isTidy()
	equal(t, l.elsewhere().sync().columns(), l.columns())
}

func TestLogicalTypesSurviveARewriteAndAValueBeyondOneMakesItText(t *testing.T) {
	l := newLake(t)
	l.Format = format.Avro{}
	schema := schemaOf(leading + `,{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"on","type":{"type":"int","logicalType":"date"}},
		{"name":"clock","type":{"type":"int","logicalType":"time-millis"}},{"name":"wall","type":{"type":"long","logicalType":"local-timestamp-micros"}},
		{"name":"dose","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}}`)
	start := avrotest.Encode(schemaOf(leading), record("ann", map[string]any{"time": float64(jobtest.Noon)}))[0]
	encoded := func(at int64) []byte {
		return slices.Concat(start, avrotest.Long(at), avrotest.Long(3), avrotest.Long(4), avrotest.Long(5), avrotest.String(string(big.NewInt(125).Bytes())))
	}
	l.Put(jobtest.Name(topic, 100), avrotest.File{Schema: schema}.Encoded(encoded(2)))
	l.Run()
	before := l.sync().rows()
	equal(t, l.columns()[1:], []string{"at timestamptz", "on date", "clock time", "wall timestamp", "dose decimal(38, 2)"})
	equal(t, l.rows("at", "clock"), []string{"2000:4000"})
	l.upload(step("bob", 1))
	equal(t, l.sync().rows()[:1], before)

	l.Put(jobtest.Name(topic, 101), avrotest.File{Schema: schema}.Encoded(encoded(1<<60)))
	l.Run()
	equal(t, l.sync().rows("at"), []string{"1152921504606846976", "1970-01-01T00:00:00.002Z", "<nil>"})
	l.isTidy()
}

func TestAColumnThatHadNoSchemaEndsAsOneOfItsRealType(t *testing.T) {
	l := newLake(t)
	l.PutOutput("trial/ann/steps/schema-steps.json", schemaOf(leading))
	l.PutOutput("trial/ann/steps/20230601_1200.csv", "key.projectId,key.userId,key.sourceId,value.time,value.n\ntrial,ann,phone,1.6856208E9,70\n")
	equal(t, l.sync().columns(), []string{"value_time double", "n string"})
	l.upload(step("bob", 1))
	equal(t, l.sync().columns(), []string{"value_time double", "n long"})
	l.holds("ann:70", "bob:1")
	equal(t, []int{len(l.sync().hinted().Snapshots)}, []int{2})
}

func TestAFieldThatIsExcludedLaterLeavesTheTable(t *testing.T) {
	l := newLake(t)
	l.upload(step("ann", 1))
	l.sync().ExcludeFields = []string{"value.n"}
	l.upload(step("ann", oneDay))
	equal(t, l.sync().columns(), []string{"value_time double"})
	equal(t, l.rows("userId", "n"), []string{"ann:<nil>", "ann:<nil>"})
	equal(t, []int{len(l.hinted().Snapshots)}, []int{1})
	l.isTidy()
}

func TestAWarehouseKeepsToItsProjects(t *testing.T) {
	l := newLake(t)
	l.upload(step("ann", 1), avrotest.Numbered("secret", "bob", jobtest.Noon, 2))
	syncFor := func(l *lake, projects ...string) error {
		options := l.options()
		options.Projects = projects
		return l.Sync(t.Context(), options)
	}
	refuses := func(l *lake, projects ...string) {
		t.Helper()
		if err := syncFor(l, projects...); !errors.As(err, new(tree.UsageError)) {
			t.Errorf("%q gives %v", projects, err)
		}
	}
	refuses(l, "mistyped")
	must(t, syncFor(l, "trial"))
	l.upload(step("ann", 3), avrotest.Numbered("secret", "bob", jobtest.Noon, 4))
	l.sync().holds("ann:1", "ann:3")
	refuses(l, "secret")
	refuses(l.elsewhere().sync(), "trial")

	l.recordErasure(Erasure{Projects: []string{"trial"}})
	l.sync().holds()
	refuses(l)
}

// readOnly is a tree as an analyst has it.
type readOnly struct{ target.Target }

func (readOnly) Prepare(context.Context) (bool, error) { return false, fs.ErrPermission }

func TestAnAnalystWhoMayOnlyReadSyncsTablesThatFollowAnErasure(t *testing.T) {
	l := newLake(t)
	firstUpload(l)
	options := l.options()
	options.Tree.Target = readOnly{l.Target}
	must(t, l.Sync(t.Context(), options))
	l.holds(firstRows...)
	l.recordErasure(erasure)
	must(t, l.Sync(t.Context(), options))
	l.holds(firstRows[:2]...)
	l.hasNoTrace()

	other := newLake(t)
	other.upload(step("cy", 1))
	other.Warehouse = l.Warehouse
	if err := other.try(); !errors.Is(err, errOtherTree) {
		t.Errorf("another tree gives %v", err)
	}
}

func TestATagOutlivesRetentionAndAChangeOfTypeButNotAnErasure(t *testing.T) {
	l := newLake(t)
	l.retention = 0
	firstUpload(l)
	tag := func(name string) error {
		options := l.options()
		options.Tag = name
		return l.Sync(t.Context(), options)
	}
	tagged := func() string {
		table := l.hinted()
		paper := table.snapshot(table.Refs["paper"].SnapshotID)
		return fmt.Sprint(len(l.rowsOf(table, paper)), " ", columnsOf(table.schemaOf(paper).Fields())[timeColumn+1].Type)
	}
	must(t, errors.Join(tag("paper"), tag("paper")))
	l.uploadAs(schemaOf(leading+`,{"name":"n","type":"string"}`), record("ann", map[string]any{"time": float64(jobtest.Noon), "n": "many"}))
	if err := tag("paper"); !errors.As(err, new(tree.UsageError)) {
		t.Errorf("moving a tag gives %v", err)
	}
	equal(t, []string{tagged()}, []string{"3 long"})

	must(t, tag("latest"))
	l.recordErasure(erasure)
	must(t, l.eraseTask())
	l.hasNoTrace()
	l.isTidy()
	l.holds("ann:1", "ann:777600", "ann:many")
	tags, err := l.Tags(t.Context(), nil)
	must(t, err)
	equal(t, []string{tagged(), tags[0].Name + tags[0].Records, tags[1].Name + tags[1].Records}, []string{"2 long", "latest3", "paper2"})

	must(t, l.RemoveTag(t.Context(), nil, "paper"))
	l.isTidy()
	equal(t, []int{len(l.hinted().Snapshots), len(l.hinted().Schemas)}, []int{1, 1})
}

func TestASnapshotListsTheFilesThatItRemovesWithoutTheirBounds(t *testing.T) {
	l := newLake(t)
	deleted := func() (addresses []string) {
		table := l.hinted()
		manifests, err := table.manifests(t.Context(), table.current())
		must(t, err)
		for _, manifest := range manifests {
			content, err := table.read(t.Context(), manifest.FilePath())
			must(t, err)
			entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(content), false)
			must(t, err)
			for _, entry := range entries {
				if file := entry.DataFile(); entry.Status() == iceberg.EntryStatusDELETED && len(file.LowerBoundValues())+len(file.UpperBoundValues()) == 0 {
					addresses = append(addresses, file.FilePath())
				}
			}
		}
		return addresses
	}
	l.upload(step("ann", 1))
	first := l.sync().dataFiles()[0].address
	l.upload(step("ann", 2))
	l.sync()
	equal(t, deleted(), []string{first})
	l.upload(step("ann", oneDay))
	l.sync()
	equal(t, deleted(), nil)
}

func TestLargeRecordsGiveFilesThatCanBeReadBack(t *testing.T) {
	l := newLake(t)
	l.Format = format.Avro{}
	schema := schemaOf(leading + `,{"name":"n","type":"string"}`)
	repeats := 5 << 20
	if testing.Short() {
		repeats /= 10
	}
	for n := range 5 {
		l.Put(jobtest.Name(topic, n), avrotest.File{Schema: schema}.Bytes(record("ann", map[string]any{"time": float64(jobtest.Noon + n), "n": strings.Repeat(fmt.Sprint(n, "é"), repeats)})))
	}
	l.Run()
	l.sync().offset = 5
	l.uploadAs(schema, record("bob", map[string]any{"time": float64(jobtest.Noon), "n": ""}))
	equal(t, l.sync().rows("userId"), []string{"ann", "ann", "ann", "ann", "ann", "bob"})
	if size := l.dataFiles()[0].size; size > 1<<20 {
		t.Errorf("the file has %d bytes, so its statistics hold whole values", size)
	}
}

func TestAnyRecordsSurviveARewriteOfTheirFile(t *testing.T) {
	cases := 0
	avrotest.Check(t, func(r *rapid.T) {
		cases++
		if testing.Short() && cases > 10 && !t.Failed() {
			return
		}
		l := newLake(t).inMemory(nil)
		l.Format = format.Avro{}
		var before []string
		for i, user := range []string{"ann", "bob"} {
			inner := avrotest.Schemas().Draw(r, "schema")
			start := avrotest.Encode(schemaOf(leading), record(user, map[string]any{"time": float64(jobtest.Noon)}))[0]
			var records [][]byte
			for _, value := range rapid.SliceOfN(avrotest.Records(inner), 1, 3).Draw(r, "values") {
				records = append(records, slices.Concat(start, value))
			}
			l.Put(jobtest.Name(topic, 10*i), avrotest.File{Schema: schemaOf(leading + `,{"name":"any","type":` + inner + `}`)}.Encoded(records...))
			l.Run()
			must(r, l.try())
			equal(r, []int{len(l.rows())}, []int{len(before) + len(records)})
			before = l.rows()
		}
		equal(r, l.inMemory(nil).sync().rows(), before)
	})
}

func TestATreeWithoutACatalogIsFollowedByItsListing(t *testing.T) {
	l := newLake(t)
	l.upload(step("a.b", 1), step("ab", 2), step("bob", oneDay))
	must(t, os.RemoveAll(filepath.Join(l.Out, ".restructure")))
	l.sync().holds("a.b:1", "ab:2", "bob:86400")
	equal(t, l.columns(), []string{"value_time double", "n long"})
	equal(t, []int{len(l.sync().hinted().Snapshots)}, []int{1})

	const header = "key.projectId,key.userId,key.sourceId,value.time,value.n\n"
	l.PutOutput("trial/cy/steps/20230615_1200.csv", header+"trial,cy,phone,1.686830403E9,3\n")
	must(t, os.RemoveAll(filepath.Join(l.Out, "trial/bob")))
	l.sync().holds("a.b:1", "ab:2", "cy:3")

	must(t, os.RemoveAll(filepath.Join(l.In, topic)))
	l.upload(step("cy", 4))
	l.sync().holds("a.b:1", "ab:2", "cy:3", "cy:4")
	must(t, restructure.Accept(t.Context(), restructure.AuditOptions{Tree: l.options().Tree, Log: l.Log, Observe: l.Observe, Report: func(restructure.OutputFault) {}}))
	l.sync().holds("a.b:1", "ab:2", "cy:3", "cy:4")
}

func TestCopiesInAnotherFormatAreCountedAndNotAdded(t *testing.T) {
	l := newLake(t)
	l.upload(step("ann", 1), step("ann", 1), step("bob", hour))
	l.sync()
	l.Format = format.JSON{}
	lost := map[string]string{}
	for _, name := range l.Outputs() {
		lost[name] = l.Stored(name)
		must(t, os.Remove(filepath.Join(l.Out, name)))
	}
	must(t, l.Job().Backfill(t.Context(), restructure.BackfillOptions{}))
	for name, backup := range lost {
		l.PutOutput(name, backup)
	}
	l.upload(step("ann", 2))
	l.sync().holds("ann:1", "ann:1", "ann:2", "bob:3600")
	equal(t, []int{len(l.Outputs())}, []int{4})
}

func TestACopyByHandMeetsItsOriginalAlthoughThePathSpellsTheIDOtherwise(t *testing.T) {
	l := newLake(t)
	l.upload(slices.Repeat([]any{step("a.n", 1)}, clusterRows)...)
	original := l.Outputs()[0]
	l.PutOutput(strings.Replace(original, ".csv", "_1.csv", 1), l.Stored(original))
	equal(t, []string{l.sync().hinted().current().Summary["total-records"]}, []string{fmt.Sprint(clusterRows)})
}

func TestALostOutputIsReportedUntilItIsRestored(t *testing.T) {
	l := newLake(t)
	l.upload(step("ann", 1), step("bob", 2))
	name := jobtest.Hour + ".csv"
	backup := l.Stored(name)
	must(t, os.Remove(filepath.Join(l.Out, name)))
	for range 2 {
		if err := l.try(); !errors.Is(err, tree.ErrDamaged) {
			t.Fatalf("got %v", err)
		}
		l.holds("bob:2")
	}
	l.PutOutput(name, backup)
	l.sync().holds("ann:1", "bob:2")
	equal(t, []int{len(l.hinted().Snapshots)}, []int{2})
}

// failing is a tree on a store that fails for one file.
type failing struct {
	target.Target
	name string
}

func (f failing) Open(ctx context.Context, path target.Path) (target.File, error) {
	if path.Name == f.name {
		return nil, errInjected
	}
	return f.Target.Open(ctx, path)
}

func TestSyncsThatKeepFailingLeaveNoGrowingHeap(t *testing.T) {
	l := newLake(t)
	l.upload(step("ann", 1), step("ann", oneDay), step("ann", 2*oneDay))
	options := l.options()
	options.Tree.Target = failing{l.Target, "trial/ann/steps/20230617_1200.csv"}
	for range 3 {
		if !errors.Is(l.Sync(t.Context(), options), errInjected) {
			t.Fatal("the sync did not fail")
		}
	}
	equal(t, slices.Sorted(maps.Keys(l.stored())), []string{"steps/metadata/1.begun", "steps/metadata/1.begun.begun"})
}

func TestOldSnapshotsGoWithTheirFilesButOthersFilesStay(t *testing.T) {
	l := newLake(t)
	for n := range keptVersions + 2 {
		l.upload(step("ann", n))
		l.sync()
	}
	l.isTidy()
	equal(t, []int{len(l.hinted().Snapshots)}, []int{keptVersions + 2})
	notes := filepath.Join(l.folder, topic, "data/notes.parquet")
	must(t, os.WriteFile(notes, nil, 0o644))
	l.retention = 0
	l.sync()
	must(t, os.Remove(notes))
	l.isTidy()
	equal(t, []int{len(l.hinted().Snapshots), len(l.stored())}, []int{1, keptVersions + 5})
}

func TestATableOfAnotherProgramOrTreeIsLeftAlone(t *testing.T) {
	for name, meddle := range map[string]func(l *lake, first []byte) error{
		"a new version": func(l *lake, first []byte) error {
			return l.Storage.CreateState(t.Context(), "steps/metadata/v2.metadata.json", first)
		},
		"a catalog": func(l *lake, first []byte) error {
			return l.Storage.CreateState(t.Context(), "steps/metadata/00002-x.metadata.json", first)
		},
		"an edit": func(l *lake, first []byte) error {
			return os.WriteFile(l.folder+"/steps/metadata/v1.metadata.json", bytes.Replace(first, []byte(`"n"`), []byte(`"m"`), 1), 0o644)
		},
		"another tree": func(l *lake, _ []byte) error { return os.RemoveAll(filepath.Join(l.Out, ".restructure")) },
	} {
		l := newLake(t)
		l.upload(step("ann", 1))
		must(t, meddle(l, l.sync().hinted().text))
		l.upload(step("ann", 2))
		before, err := l.stored(), l.try()
		if !strings.Contains(fmt.Sprint(err), "another") || !maps.EqualFunc(before, l.stored(), bytes.Equal) {
			t.Errorf("after %s: %v", name, err)
		}
	}
}
