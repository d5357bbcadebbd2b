package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file reads and commits the versions of a table. Version N is metadata/vN.metadata.json,
// which only one writer can create.

const (
	hintFile = "metadata/version-hint.text"
	// keptVersions leave a reader time between the hint and the file that it names.
	keptVersions = 10

	// sealProperty is a hash of the version's number and its text, which no other program renews.
	sealProperty = "radar.seal"
	blankSeal    = "................"

	projectPartition, dayPartition = 1000, 1001
	partitionSpec                  = `{"spec-id":0,"fields":[{"source-id":1,"field-id":1000,"name":"projectId","transform":"identity"},` +
		`{"source-id":4,"field-id":1001,"name":"time_day","transform":"day"}]}`
	sortOrderID = 1
	sortOrder   = `{"order-id":1,"fields":[{"source-id":2,"transform":"identity","direction":"asc","null-order":"nulls-first"},` +
		`{"source-id":4,"transform":"identity","direction":"asc","null-order":"nulls-first"}]}`
)

var (
	errOvertaken = errors.New("another sync of the table was first")
	errForeign   = errors.New("another program has changed the table, so it is left alone: delete its folder to have it built again")
)

// metadata is a version of a table, in Iceberg's format 2.
type metadata struct {
	FormatVersion      int               `json:"format-version"`
	UUID               string            `json:"table-uuid"`
	Location           string            `json:"location"`
	LastSequenceNumber int64             `json:"last-sequence-number"`
	LastUpdated        int64             `json:"last-updated-ms"`
	Properties         map[string]string `json:"properties"`
	LastColumnID       int               `json:"last-column-id"`
	CurrentSchemaID    int               `json:"current-schema-id"`
	Schemas            []*iceberg.Schema `json:"schemas"`
	DefaultSpecID      int               `json:"default-spec-id"`
	LastPartitionID    int               `json:"last-partition-id"`
	PartitionSpecs     []json.RawMessage `json:"partition-specs"`
	DefaultSortOrderID int               `json:"default-sort-order-id"`
	SortOrders         []json.RawMessage `json:"sort-orders"`
	CurrentSnapshotID  int64             `json:"current-snapshot-id"`
	Refs               map[string]ref    `json:"refs"`
	// Snapshots are those of the tags and of the log, which ends with the current one.
	Snapshots   []snapshot `json:"snapshots"`
	SnapshotLog []logEntry `json:"snapshot-log"`
}

func newMetadata(location string) metadata {
	return metadata{
		FormatVersion: formatVersion, UUID: uuid.NewString(), Location: location, Refs: map[string]ref{},
		Properties:      map[string]string{"write.parquet.compression-codec": "zstd", notesProperty: "{}"},
		LastPartitionID: dayPartition, PartitionSpecs: []json.RawMessage{[]byte(partitionSpec)},
		DefaultSortOrderID: sortOrderID, SortOrders: []json.RawMessage{[]byte(sortOrder)},
	}
}

type snapshot struct {
	logEntry
	ParentID       *int64            `json:"parent-snapshot-id,omitempty"`
	SequenceNumber int64             `json:"sequence-number"`
	SchemaID       int               `json:"schema-id"`
	ManifestList   string            `json:"manifest-list"`
	Summary        map[string]string `json:"summary"`
}

type logEntry struct {
	ID     int64 `json:"snapshot-id"`
	Millis int64 `json:"timestamp-ms"`
}

type ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

// topicTable is the latest version of a topic's table, as far as is known.
type topicTable struct {
	*Warehouse
	topic string
	// version is 0 until the table exists.
	version int64
	text    []byte
	metadata
	// listed are the names in its metadata folder.
	listed []string
	// created are the files that were written for the next version.
	created  []string
	creating sync.Mutex
	// parsed has the Avro schemas of its data files, by their text.
	parsed sync.Map
}

func (t *topicTable) path(name string) string { return t.topic + "/" + name }

// address is how readers are told of a file.
func (t *topicTable) address(name string) string { return t.Warehouse.Location + "/" + t.path(name) }

// nameOf undoes address.
func (t *topicTable) nameOf(address string) string { return strings.TrimPrefix(address, t.address("")) }

func (t *topicTable) read(ctx context.Context, address string) ([]byte, error) {
	content, _, err := t.readFile(ctx, t.nameOf(address))
	return content, err
}

// readFile follows no link out of the warehouse.
func (t *topicTable) readFile(ctx context.Context, name string) (content []byte, version string, _ error) {
	file, err := t.Storage.Open(ctx, target.Path{Name: t.path(name)})
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = file.Close() }()
	content = make([]byte, file.Size())
	_, err = io.ReadFull(io.NewSectionReader(file, 0, file.Size()), content)
	return content, file.Version(), err
}

func versionFile(version int64) string { return fmt.Sprintf("v%d.metadata.json", version) }

// versionOf gives 0 for the name of any other file.
func versionOf(name string) int64 {
	version, _ := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, "v"), ".metadata.json"), 10, 64)
	if name != versionFile(version) {
		return 0
	}
	return version
}

// list gives the latest version.
func (t *topicTable) list(ctx context.Context) (latest int64, err error) {
	t.listed, err = t.Storage.ListState(ctx, t.path("metadata"))
	for _, name := range t.listed {
		latest = max(latest, versionOf(name))
	}
	return latest, err
}

// latest reads a table, whoever changed it last.
func (w *Warehouse) latest(ctx context.Context, topic string) (*topicTable, error) {
	t := &topicTable{Warehouse: w, topic: topic}
	for {
		version, err := t.list(ctx)
		if err != nil || version == 0 {
			return t, err
		}
		wasMissing := version == t.version
		t.version = version
		t.text, _, err = t.readFile(ctx, "metadata/"+versionFile(version))
		if wasMissing || !errors.Is(err, fs.ErrNotExist) { // else it was removed as old meanwhile
			return t, err
		}
	}
}

// load reads a table that may be changed.
func (w *Warehouse) load(ctx context.Context, topic string) (*topicTable, error) {
	t, err := w.latest(ctx, topic)
	if err != nil {
		return nil, err
	}
	// Catalogs name versions in their own ways.
	if slices.ContainsFunc(t.listed, func(name string) bool { return strings.HasSuffix(name, ".metadata.json") && versionOf(name) == 0 }) {
		return nil, errForeign
	}
	if t.version == 0 {
		return t, nil
	}
	err = json.Unmarshal(t.text, &t.metadata)
	seal := t.Properties[sealProperty]
	if err != nil || seal != sealOf(t.version, bytes.Replace(t.text, []byte(seal), []byte(blankSeal), 1)) {
		return nil, errForeign
	}
	if t.metadata.Location+"/" != t.address("") {
		return nil, fmt.Errorf("the table names its files by their place in %s: sync it there, or delete its folder to have it built again", t.metadata.Location)
	}
	return t, nil
}

func sealOf(version int64, unsealed []byte) string {
	return catalog.ContentID(versionFile(version) + string(unsealed))
}

// snapshot gives a blank one if there is none.
func (t *topicTable) snapshot(id int64) snapshot {
	i := slices.IndexFunc(t.Snapshots, func(s snapshot) bool { return s.ID == id })
	if i < 0 {
		return snapshot{}
	}
	return t.Snapshots[i]
}

func (t *topicTable) current() snapshot { return t.snapshot(t.CurrentSnapshotID) }

func (t *topicTable) makeCurrent(next snapshot) {
	t.Snapshots, t.SnapshotLog = append(t.Snapshots, next), append(t.SnapshotLog, next.logEntry)
	t.CurrentSnapshotID, t.Refs[mainBranch], t.LastUpdated = next.ID, ref{next.ID, "branch"}, next.Millis
}

// forgetUnused drops the snapshots that neither the log nor a tag has, and the schemas of none.
func (t *topicTable) forgetUnused() {
	used := map[int64]bool{}
	for _, entry := range t.SnapshotLog {
		used[entry.ID] = true
	}
	for _, named := range t.Refs {
		used[named.SnapshotID] = true
	}
	t.Snapshots = slices.DeleteFunc(t.Snapshots, func(s snapshot) bool { return !used[s.ID] })
	t.Schemas = slices.DeleteFunc(t.Schemas, func(schema *iceberg.Schema) bool {
		return !slices.ContainsFunc(t.Snapshots, func(s snapshot) bool { return s.SchemaID == schema.ID })
	})
}

// commit makes the table's metadata its next version.
func (t *topicTable) commit(ctx context.Context) error {
	if _, err := t.Storage.Prepare(ctx); err != nil {
		return err
	}
	t.forgetUnused()
	t.Properties[sealProperty] = blankSeal
	text, err := json.Marshal(t.metadata)
	if err != nil {
		return err
	}
	next := t.version + 1
	field := sealProperty + `":"`
	text = bytes.Replace(text, []byte(field+blankSeal), []byte(field+sealOf(next, text)), 1)
	if err := t.Storage.CreateState(ctx, t.path("metadata/"+versionFile(next)), text); err != nil {
		return err
	}
	latest, err := t.list(ctx)
	if latest-next >= keptVersions { // we slept so long that another's version of this number is gone
		return errOvertaken
	}
	t.version = next
	return err
}

// updateHint leaves the hint at the latest version, even if a process that was paused has set it back.
func (t *topicTable) updateHint(ctx context.Context) error {
	for attempt := range maxAttempts {
		hint, replaces, err := t.readFile(ctx, hintFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if attempt == 0 && string(hint) == strconv.FormatInt(t.version, 10) {
			return nil
		}
		latest, err := t.list(ctx)
		if err != nil || string(hint) == strconv.FormatInt(latest, 10) {
			return err
		}
		if err := t.replaceHint(ctx, latest, replaces); err != nil {
			return err
		}
	}
	return errors.New("cannot bring " + hintFile + " up to date")
}

func (t *topicTable) replaceHint(ctx context.Context, version int64, replaces string) error {
	if _, err := t.Storage.Prepare(ctx); err != nil {
		return err
	}
	name := t.path("metadata/" + ownName(version, ".hint"))
	staging, err := t.Storage.Stage(name)
	if err != nil {
		return err
	}
	defer staging.Close()
	staged, err := staging.Add(target.Path{Name: t.path(hintFile)}, replaces, func(content target.Content) error {
		_, err := fmt.Fprint(content, version)
		return err
	})
	if err == nil {
		err = staging.Seal(ctx)
	}
	if err == nil {
		_, err = t.Storage.Publish(ctx, name, []target.Staged{staged})
	}
	return errors.Join(err, t.Storage.RemoveState(ctx, name))
}
