package restructure_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/format/odm"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const (
	leaver       = "withdrew-4711"
	leaversHour  = "trial/" + leaver + "/steps/20230615_1200"
	sharedHour   = "trial/steps/20230615_1200"
	numberedHead = "key.projectId,key.userId,key.sourceId,value.time,value.n\n"
)

// erasing is a study in which people withdraw.
type erasing struct {
	*jobtest.Study
	t      *testing.T
	offset int
	// denied is an output that the erasure may not read.
	denied string
}

func newErasing(t *testing.T) *erasing { return &erasing{Study: jobtest.New(t), t: t} }

// upload puts a source file with a record for each user in turn, numbered by its offset. "other/ann" names a project too.
func (s *erasing) upload(users ...string) string {
	var records []any
	for i, user := range users {
		project := "trial"
		if before, after, found := strings.Cut(user, "/"); found {
			project, user = before, after
		}
		records = append(records, avrotest.Numbered(project, user, float64(jobtest.Noon+s.offset+i), s.offset+i))
	}
	s.offset += len(users)
	return s.Put(jobtest.Name("steps", s.offset-len(users)), avrotest.File{Schema: avrotest.NumberedSchema, PerBlock: 2}.Bytes(records...))
}

func (s *erasing) useTemplate(text string) {
	extension := cmp.Or[format.Format](s.Format, format.CSV{}).Extension() + cmp.Or(s.Compression, compress.None()).Extension()
	template, err := route.New(route.Options{Format: text, Extension: extension})
	s.Must(err)
	s.Template = template
}

// tree is read without the settings that wrote it.
func (s *erasing) tree() tree.Tree {
	template, err := route.New(route.Options{})
	s.Must(err)
	return tree.Tree{
		Target: target.Local(s.Out, target.LocalOptions{}), Template: func(string) *route.Template { return template },
		Formats: append(tree.Formats(), new(odm.Format)), Compressions: tree.Compressions(),
	}
}

func (s *erasing) erase(options restructure.EraseOptions) restructure.Receipt {
	s.t.Helper()
	options.Tree, options.Log = s.tree(), s.Log
	if s.denied != "" {
		options.Tree.Target = denying{options.Tree.Target, s.denied}
	}
	if len(options.Projects)+len(options.Users)+len(options.Topics) == 0 {
		options.Users = []string{leaver}
	}
	receipt, err := restructure.Erase(s.t.Context(), options)
	s.Must(err)
	return receipt
}

// eraseLeaver expects a clean erasure of that many rows.
func (s *erasing) eraseLeaver(rows int64) {
	s.t.Helper()
	receipt := s.erase(restructure.EraseOptions{})
	for _, file := range receipt.Files {
		rows -= file.Rows
	}
	if rows != 0 || len(receipt.Undecided)+len(receipt.Unmatched) > 0 {
		s.t.Errorf("the receipt is %+v", receipt)
	}
	s.hasNoTrace(s.Out, leaver)
}

func (s *erasing) hasNoTrace(root, id string) {
	s.t.Helper()
	s.Must(filepath.Walk(root, func(name string, info os.FileInfo, err error) error {
		var content []byte
		if err == nil && !info.IsDir() {
			content, err = os.ReadFile(name)
		}
		if strings.Contains(strings.TrimPrefix(name, root), id) || bytes.Contains(content, []byte(id)) {
			s.t.Errorf("%s has the ID", name)
		}
		return err
	}))
}

// isContent has verify and audit look at the tree.
func (s *erasing) isContent() {
	s.t.Helper()
	if faults := s.Faults(); len(faults) > 0 {
		s.t.Errorf("verify finds %+v", faults)
	}
	if faults := s.audit(restructure.Audit); len(faults) > 0 {
		s.t.Errorf("audit finds %v", faults)
	}
}

func (s *erasing) leaves(receipt restructure.Receipt, want ...string) {
	s.t.Helper()
	var got []string
	for _, file := range receipt.Undecided {
		got = append(got, file.Path)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("undecided are %+v, and not %q", receipt.Undecided, want)
	}
}

func (s *erasing) audit(work func(context.Context, restructure.AuditOptions) error) (faults []string) {
	s.t.Helper()
	s.Must(work(s.t.Context(), restructure.AuditOptions{
		Tree: s.tree(), Log: s.Log, Observe: func(restructure.Event) {},
		Report: func(fault restructure.OutputFault) { faults = append(faults, fmt.Sprint(fault.Fault, " ", fault.Path)) },
	}))
	return faults
}

func csvOf(users ...string) string {
	text := []byte(numberedHead)
	for i, user := range users {
		text = fmt.Appendf(text, "trial,%s,phone,1.6868304E9,%d\n", user, 100+i)
	}
	return string(text)
}

func TestErasedRowsLeaveEveryEncodingAndNeverReturn(t *testing.T) {
	for name, template := range map[string]string{"own files": "", "shared files": "${projectId}/${topic}/${filename}"} {
		t.Run(name, func(t *testing.T) {
			jobtest.InEveryEncoding(t, func(t *testing.T, study *jobtest.Study, hour string) {
				s := &erasing{Study: study, t: t}
				s.useTemplate(template)
				if template != "" {
					hour = strings.Replace(hour, "/ann/", "/", 1)
				}
				s.upload("ann", leaver, leaver, "ann")
				s.Run()
				s.eraseLeaver(2)
				s.Holds(hour, 0, 3)
				s.isContent()

				s.upload(leaver, "ann")
				s.Run()
				if erased := s.Count(restructure.RowsErased); erased != 1 {
					t.Errorf("the run counts %d erased records", erased)
				}
				s.Must(s.Job().Backfill(t.Context(), restructure.BackfillOptions{}))
				_, err := s.Job().Verify(t.Context(), true)
				s.Must(err)
				s.Has(hour)
				s.Holds(hour, 0, 3, 5)
				s.hasNoTrace(s.Out, leaver)
				s.isContent()
			})
		})
	}
}

func TestAnErasureCoversEarlierSettingsAndFormatsThatOmitTheID(t *testing.T) {
	s := newErasing(t)
	asODM, err := odm.New(nil)
	s.Must(err)
	for _, f := range []format.Format{format.CSV{}, format.Avro{}, asODM} {
		for _, template := range []string{"", "${topic}/${userId}_${filename}", "all/${topic}/${filename}"} {
			s.Format = f
			s.useTemplate(template)
			s.upload("ann", leaver)
			s.Run()
		}
	}
	s.Format, s.Template, s.ExcludeFields = format.JSON{}, nil, []string{"key.userId"}
	s.upload("ann", leaver)
	s.Run()
	s.eraseLeaver(10)
	if outputs := s.Outputs(); len(outputs) != 10 {
		t.Errorf("the tree has %q", outputs)
	}
	if faults := s.audit(restructure.Audit); len(faults) > 0 {
		t.Errorf("audit finds %v", faults)
	}
}

func TestUsersWhoShareAFolderAreToldApart(t *testing.T) {
	s := newErasing(t)
	s.upload("1.12", "11.2", "112", "1.12")
	s.Run()
	s.erase(restructure.EraseOptions{Users: []string{"112"}})
	s.Holds("trial/112/steps/20230615_1200.csv", 0, 1, 3)
	s.erase(restructure.EraseOptions{Users: []string{"1.12"}})
	s.Holds("trial/112/steps/20230615_1200.csv", 1)
	s.Stored("trial/112/steps/schema-steps.json")
	s.hasNoTrace(filepath.Join(s.Out, "trial"), "1.12")
	s.isContent()
}

func TestTheNameOfAnErasedFileIsNotUsedAgain(t *testing.T) {
	s := newErasing(t)
	s.useTemplate("${projectId}/${topic}/${filename}")
	s.upload(leaver)
	s.Run()
	s.eraseLeaver(1)
	for range 2 {
		s.upload("ann")
		s.Run()
	}
	s.Has(sharedHour + "_1.csv")
	s.Holds(sharedHour+"_1.csv", 1, 2)
	s.isContent()
}

func TestAProjectGoesWithAllItsUsers(t *testing.T) {
	s := newErasing(t)
	s.upload("ann", "ended/ann", "ended/"+leaver)
	s.Run()
	receipt := s.erase(restructure.EraseOptions{Projects: []string{"ended", "ann"}, InAdvance: true})
	if !slices.Equal(receipt.Unmatched, []string{"ann"}) {
		t.Errorf("unmatched are %q", receipt.Unmatched)
	}
	s.upload("ended/cy", "ann")
	s.Run()
	s.Holds(jobtest.Hour+".csv", 0, 4)
	s.hasNoTrace(s.Out, "ended")
	s.hasNoTrace(s.Out, leaver)
}

func TestTheOriginalsFilesAreErasedByTheirRows(t *testing.T) {
	s := newErasing(t)
	kept := map[string]string{
		jobtest.Hour + ".csv":               csvOf("ann"),
		jobtest.Hour + ".csv.corrupted":     "cut",
		"trial/ann/steps/schema-steps.json": "{}",
		"trial/bob/steps/20230615_1200.csv": "\"cut",
		"notes.txt":                         "nobody",
	}
	for name, content := range kept {
		s.PutOutput(name, content)
	}
	for name, content := range map[string]string{
		leaversHour + ".csv":                              csvOf(leaver, leaver),
		leaversHour + ".csv.corrupted":                    csvOf(leaver) + "trial,with",
		leaversHour + ".csv.gz.corrupted-1":               "no gzip",
		leaversHour + "_1.json":                           "",
		"trial/" + leaver + "/steps/schema-steps.json":    "{}",
		"trial/" + leaver + "/steps/.DS_Store":            "x",
		"trial/" + leaver + "/light/20230615_1200.csv.gz": "no gzip",
		"other/" + leaver + "/steps/schema-steps.json":    "{}",
		"steps/trial/" + leaver + "/20230615_1200.csv":    csvOf(leaver), // an unknown layout, which fits today's
		"steps/trial/" + leaver + "/20230615_1300.csv.gz": "no gzip",
		"trial/steps/phone/20230615_1200.csv":             csvOf(leaver, "ann"),
		"trial/steps/phone/20230615_1200.csv.corrupted":   csvOf("ann", leaver),
		"by/day/and/more/2023-06-15.csv":                  csvOf("ann", leaver),
	} {
		s.PutOutput(name, content)
	}
	s.Must(os.MkdirAll(filepath.Join(s.Out, "third", leaver, "empty"), 0o755))
	s.eraseLeaver(7)
	kept["trial/steps/phone/20230615_1200.csv"] = numberedHead + "trial,ann,phone,1.6868304E9,101\n"
	kept["trial/steps/phone/20230615_1200.csv.corrupted"], kept["by/day/and/more/2023-06-15.csv"] = csvOf("ann"), csvOf("ann")
	got := s.Files(s.Out)
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, ".restructure/") })
	if !maps.Equal(got, kept) {
		t.Errorf("the tree is %q", got)
	}
}

func TestWhatAnErasureCannotDecideIsListedAndKept(t *testing.T) {
	s := newErasing(t)
	const folder = "trial/112/steps/"
	undecided := map[string]string{
		"1.12/readme.txt":                      "x",
		"notes.txt":                            "call 1.12 today",
		folder + "20230615_1300.csv":           csvOf("1.12", "11.2") + "trial,\"1",
		folder + "20230615_1400.csv":           "value.time,value.n\n1.0,2\n",
		folder + "20230615_1500.csv.corrupted": "\"cut",
	}
	for name, content := range undecided {
		s.PutOutput(name, content)
	}
	s.PutOutput(folder+"20230615_1200.csv", csvOf("1.12", "11.2"))
	s.leaves(s.erase(restructure.EraseOptions{Users: []string{"1.12"}}), slices.Sorted(maps.Keys(undecided))...)
	s.Holds(folder+"20230615_1200.csv", 101)
	for name, content := range undecided {
		if s.Stored(name) != content {
			t.Errorf("%s was changed", name)
		}
	}
}

func TestAnIDThatIsAlsoTheNameOfAProjectOrTopicTakesNobodyElsesFiles(t *testing.T) {
	s := newErasing(t)
	s.ExcludeFields = []string{"key.userId"}
	s.upload("ann")
	s.Run()
	s.PutOutput("trial/bob/steps/20230615_1200.csv", "value.n\n1\n")
	s.PutOutput("trial/bob/steps/schema-steps.json", "{}")
	before := s.Files(filepath.Join(s.Out, "trial"))
	s.erase(restructure.EraseOptions{Users: []string{"trial", "steps"}, InAdvance: true})
	if !maps.Equal(before, s.Files(filepath.Join(s.Out, "trial"))) {
		t.Error("files were changed")
	}
}

func TestTheCatalogForgetsAnIDWhoseRowsWereDeletedByHand(t *testing.T) {
	s := newErasing(t)
	s.upload("ann", leaver)
	s.Run()
	s.useTemplate("${projectId}/${topic}/${filename}")
	s.upload("ann", leaver)
	s.Run()
	s.Must(os.Remove(filepath.Join(s.Out, leaversHour+".csv")))
	lines := strings.SplitAfter(s.Stored(sharedHour+".csv"), "\n")
	s.PutOutput(sharedHour+".csv", lines[0]+lines[1])
	s.eraseLeaver(0)
	// Nothing tells whose the row was that the shared file lacks.
	if faults := s.audit(restructure.Audit); !slices.Equal(faults, []string{"changed " + sharedHour + ".csv"}) {
		t.Errorf("audit finds %q", faults)
	}
}

// denying may not read one file. A file's mode would not bind root.
type denying struct {
	target.Target
	name string
}

func (d denying) Open(ctx context.Context, path target.Path) (target.File, error) {
	file, err := d.Target.Open(ctx, path)
	if err == nil && path.Name == d.name {
		return nil, errors.Join(fs.ErrPermission, file.Close())
	}
	return file, err
}

func TestAnOutputThatMayNotBeReadGoesWithItsOwner(t *testing.T) {
	s := newErasing(t)
	s.upload("ann", leaver)
	s.Run()
	s.denied = leaversHour + ".csv"
	s.eraseLeaver(1)
}

func TestALinkOutOfTheTreeIsListedAndStopsNoErasure(t *testing.T) {
	s := newErasing(t)
	s.upload("ann", leaver)
	s.Run()
	if err := os.Symlink(t.TempDir(), filepath.Join(s.Out, "archive")); err != nil {
		t.Skip("this user may not make links")
	}
	s.leaves(s.erase(restructure.EraseOptions{}), "archive")
	s.Has(jobtest.Hour + ".csv")
}

func TestAuditTellsOfErasedRowsThatABackupBringsBack(t *testing.T) {
	s := newErasing(t)
	s.upload("ann", leaver)
	s.Run()
	backup := s.Stored(leaversHour + ".csv")
	s.eraseLeaver(1)
	s.PutOutput(leaversHour+".csv", backup)
	want := []string{"erased " + leaversHour + ".csv"}
	if accepted, audited := s.audit(restructure.Accept), s.audit(restructure.Audit); !slices.Equal(accepted, want) || !slices.Equal(audited, want) {
		t.Errorf("got %q and %q", accepted, audited)
	}
	s.eraseLeaver(1)
	s.isContent()
}

func TestSourcesAreRewrittenWithTheOtherRecordsUnchanged(t *testing.T) {
	s := newErasing(t)
	s.Index.Naming = &source.Naming{Formats: []string{"avro", "json", "parquet"}}
	mixed := s.upload("ann", leaver, "ann")
	s.upload(leaver, leaver)
	untouched := s.upload("ann")
	// The other formats are made by a run.
	for _, encoding := range []tree.Encoding{{Format: format.JSON{}, Compression: compress.Gzip()}, {Format: format.Parquet{}, Compression: compress.None()}} {
		for _, users := range [][]string{{leaver, "ann"}, {leaver}} {
			maker := newErasing(t)
			maker.offset, maker.Format, maker.Compression = s.offset, encoding.Format, encoding.Compression
			maker.useTemplate("${projectId}/${topic}/${filename}")
			maker.upload(users...)
			maker.Run()
			s.Put(strings.TrimSuffix(jobtest.Name("steps", s.offset), ".avro")+encoding.Extension(), []byte(maker.Stored(sharedHour+encoding.Extension())))
			s.offset = maker.offset
		}
	}
	s.Format = format.JSON{}
	s.Run()
	s.Put("steps/partition=0/.erase-draft-LEFT", []byte("of a process that was killed"))
	before, err := os.Stat(mixed)
	s.Must(err)
	old := s.Files(s.In)

	receipt := s.erase(restructure.EraseOptions{Source: s.Source, Inputs: s.Inputs, Index: s.Index})
	s.leaves(receipt)
	now, err := os.Stat(mixed)
	s.Must(err)
	name := strings.TrimPrefix(filepath.ToSlash(untouched), filepath.ToSlash(s.In)+"/")
	if files := s.Files(s.In); len(receipt.Sources) != 6 || len(files) != 7 || files[name] != old[name] || !now.ModTime().Equal(before.ModTime()) {
		t.Errorf("rewritten are %+v, of %d files", receipt.Sources, len(files))
	}
	s.Run()
	s.Holds(jobtest.Hour+".json", 0, 2, 5, 7, 10)
	s.isContent()

	fresh := jobtest.New(t)
	fresh.Inputs, fresh.Index, fresh.Format = s.Inputs, s.Index, s.Format
	fresh.Run()
	fresh.Has(jobtest.Hour + ".json")
	if got, want := fresh.Stored(jobtest.Hour+".json"), s.Stored(jobtest.Hour+".json"); got != want || fresh.Count(restructure.FileDamaged) > 0 {
		t.Errorf("the sources now give\n%s\nand not\n%s", got, want)
	}
}

// keepingKeys is a source that dies before it has replaced a file of keys.
type keepingKeys struct{ source.Source }

func (k keepingKeys) Replace(ctx context.Context, file source.Object, content *io.SectionReader) error {
	if strings.Contains(file.Path, ".keys.") {
		return errors.New("killed")
	}
	return k.Source.(source.Replacer).Replace(ctx, file, content)
}

func TestAPairOfSourcesIsRewrittenAndNeverMismatched(t *testing.T) {
	for _, killed := range []bool{false, true} {
		s := newErasing(t)
		s.Index.Naming = &source.Naming{Formats: []string{"json"}, KeysBesideValues: true}
		var keys, values string
		for n, user := range []string{leaver, "ann", leaver, "ann"} {
			keys += fmt.Sprintf(`{"projectId":"trial","userId":%q}`+"\n", user)
			values += fmt.Sprintf(`{"time":%d.0,"n":%d}`+"\n", jobtest.Noon, n)
		}
		s.Put("steps/steps+0+0000000000.keys.json", []byte(keys))
		pair := s.Put("steps/steps+0+0000000000.json", []byte(values))
		if killed {
			s.leaves(s.erase(restructure.EraseOptions{Source: keepingKeys{s.Source}, Inputs: s.Inputs, Index: s.Index}), filepath.ToSlash(pair))
			s.Run()
			s.Has()
		}
		s.leaves(s.erase(restructure.EraseOptions{Source: s.Source, Inputs: s.Inputs, Index: s.Index}))
		s.hasNoTrace(s.In, leaver)
		s.Run()
		s.Holds(jobtest.Hour+".csv", 1, 3)
		s.isContent()
	}
}

// keepingFiles is a target on which deleting is not allowed.
type keepingFiles struct {
	target.Target
}

func (keepingFiles) Remove(context.Context, string, target.Staged) (bool, error) {
	return false, fs.ErrPermission
}

func TestFilesThatMayNotBeRemovedAreListedAndHoldUpNoRun(t *testing.T) {
	s := newErasing(t)
	s.OmitSchemaFiles = true
	s.upload("ann", leaver)
	s.Run()
	options := restructure.EraseOptions{Tree: s.tree(), Users: []string{leaver}, Log: s.Log}
	options.Tree.Target = keepingFiles{options.Tree.Target}
	receipt, err := restructure.Erase(t.Context(), options)
	s.Must(err)
	s.leaves(receipt, leaversHour+".csv")
	s.upload("ann", leaver)
	s.Run()
	s.Holds(jobtest.Hour+".csv", 0, 2)
	s.eraseLeaver(1)
	s.isContent()
}

func TestSourcesThatCannotBeRewrittenAreNamedAndKept(t *testing.T) {
	s := newErasing(t)
	mixed := s.upload("ann", leaver)
	whole := jobtest.Numbered(1, 2)
	damaged := s.Put(jobtest.Name("steps", 2), whole[:len(whole)-20])
	before := s.Files(s.In)
	readOnly := struct{ source.Source }{s.Source}
	s.leaves(s.erase(restructure.EraseOptions{Source: readOnly, Inputs: s.Inputs}), filepath.ToSlash(mixed), filepath.ToSlash(damaged))
	if !maps.Equal(before, s.Files(s.In)) {
		t.Error("the sources were changed")
	}
}

func TestSourcesInAFolderOfTheIDLeaveTheLedger(t *testing.T) {
	s := newErasing(t)
	put := func(user string, n int) {
		record := avrotest.Numbered("trial", user, float64(jobtest.Noon), n)
		s.Put(fmt.Sprintf("steps/userId=%s/steps+0+%010d.avro", user, n), avrotest.File{Schema: avrotest.NumberedSchema}.Bytes(record))
	}
	put("ann", 0)
	put(leaver, 1)
	s.Run()
	s.eraseLeaver(1)
	put(leaver, 2)
	put("ann", 3)
	s.Run()
	s.Holds(jobtest.Hour+".csv", 0, 3)
	s.hasNoTrace(s.Out, leaver)
	s.erase(restructure.EraseOptions{Source: s.Source, Inputs: s.Inputs})
	if files := s.Files(s.In); len(files) != 2 {
		t.Errorf("%d source files are left", len(files))
	}
}

// recording has something happen just before an erasure is put on record.
type recording struct {
	target.Target
	before func()
}

func (r recording) CreateState(ctx context.Context, name string, data []byte) error {
	if strings.HasPrefix(name, ".erased/") {
		r.before()
	}
	return r.Target.CreateState(ctx, name, data)
}

func TestAnErasureThatFoundNothingTakesWhatCameBeforeItWasInForce(t *testing.T) {
	for _, topic := range []string{"steps", "new"} {
		s := newErasing(t)
		s.putJSON("steps", keyed("trial", "ann", 0, at(0)))
		s.Run()
		s.putJSON(topic, keyed("trial", leaver, 1, at(1)))
		options := restructure.EraseOptions{Tree: s.tree(), Users: []string{leaver}, InAdvance: true, Log: s.Log}
		options.Tree.Target = recording{options.Tree.Target, func() { s.Run() }}
		receipt, err := restructure.Erase(t.Context(), options)
		s.Must(err)
		if len(receipt.Files) == 0 {
			t.Errorf("the receipt is %+v", receipt)
		}
		s.hasNoTrace(s.Out, leaver)
		s.gives(1)
	}
}
