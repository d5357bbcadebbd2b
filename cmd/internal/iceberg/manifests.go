package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/table"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

// This file lists a table's data files. There is one manifest for each period, so that a commit rewrites few.
// The files that a snapshot drops are in a manifest of their own, which the next snapshot does not have.
// Their entries have no bounds, as those could name someone who is erased.

const formatVersion = 2

// dataFile is a run of participants in one partition.
type dataFile struct {
	partition
	address    string
	size, rows int64
	times      span
	// firstUser is blank if a row has no user.
	firstUser, lastUser string
	// These are the sequence numbers of a file that is listed.
	sequence, fileSequence *int64
	// leastUser is the first that is not blank, in a file that is being added.
	leastUser   string
	withoutUser int64
	columnSizes map[int]int64
}

type partition struct {
	project string
	day     day
}

func (f dataFile) mayHoldUser(user string) bool { return f.firstUser <= user && user <= f.lastUser }

func (f dataFile) first() position { return position{f.partition, f.firstUser, f.times.From} }

// count takes in the file's next row.
func (f *dataFile) count(from *run, micros int64) {
	if f.rows == 0 {
		*f = dataFile{partition: partition{from.Project, from.day}, times: span{micros, micros}, firstUser: from.User}
	}
	f.rows++
	f.times = span{min(f.times.From, micros), max(f.times.Until, micros+1)}
	f.lastUser = from.User
	if from.User == "" {
		f.withoutUser++
	} else if f.leastUser == "" {
		f.leastUser = from.User
	}
}

func describe(entry iceberg.ManifestEntry) dataFile {
	file := entry.DataFile()
	f := dataFile{partition: partition{day: noDay}, address: file.FilePath(), size: file.FileSizeBytes(), rows: file.Count(), times: timeless}
	f.sequence, f.fileSequence = new(entry.SequenceNum()), entry.FileSequenceNum()
	f.columnSizes, f.withoutUser = file.ColumnSizes(), file.NullValueCounts()[userColumn]
	lower, upper := file.LowerBoundValues(), file.UpperBoundValues()
	f.project, f.lastUser = string(lower[projectColumn]), string(upper[userColumn])
	if lower[timeColumn] != nil {
		f.times = span{int64(binary.LittleEndian.Uint64(lower[timeColumn])), int64(binary.LittleEndian.Uint64(upper[timeColumn])) + 1}
		f.day = dayOf(f.times.From)
	}
	if f.withoutUser == 0 {
		f.firstUser = string(lower[userColumn])
	}
	return f
}

// entry lists the file as added or, if it was listed before, as deleted.
func (f dataFile) entry(spec iceberg.PartitionSpec, snapshotID int64) (iceberg.ManifestEntry, error) {
	values := map[int]any{projectPartition: nil, dayPartition: nil}
	counts := map[int]int64{projectColumn: f.rows, userColumn: f.rows, timeColumn: f.rows}
	nulls := map[int]int64{projectColumn: f.rows, userColumn: f.withoutUser, timeColumn: f.rows}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	if f.project != "" {
		values[projectPartition], nulls[projectColumn] = f.project, 0
		lower[projectColumn], upper[projectColumn] = []byte(f.project), []byte(f.project)
	}
	if f.lastUser != "" {
		lower[userColumn], upper[userColumn] = []byte(f.leastUser), []byte(f.lastUser)
	}
	if f.day != noDay {
		values[dayPartition], nulls[timeColumn] = iceberg.Date(f.day), 0
		lower[timeColumn] = binary.LittleEndian.AppendUint64(nil, uint64(f.times.From))
		upper[timeColumn] = binary.LittleEndian.AppendUint64(nil, uint64(f.times.Until-1))
	}
	builder, err := iceberg.NewDataFileBuilder(spec, iceberg.EntryContentData, f.address, iceberg.ParquetFile, values, nil, nil, f.rows, f.size)
	if err != nil {
		return nil, err
	}
	builder.ColumnSizes(f.columnSizes).ValueCounts(counts).NullValueCounts(nulls).SortOrderID(sortOrderID)
	if f.sequence != nil {
		return iceberg.NewManifestEntry(iceberg.EntryStatusDELETED, &snapshotID, f.sequence, f.fileSequence, builder.Build()), nil
	}
	builder.LowerBoundValues(lower).UpperBoundValues(upper)
	return iceberg.NewManifestEntry(iceberg.EntryStatusADDED, &snapshotID, nil, nil, builder.Build()), nil
}

func (t *topicTable) manifests(ctx context.Context, of snapshot) ([]iceberg.ManifestFile, error) {
	if of.ManifestList == "" {
		return nil, nil
	}
	content, err := t.read(ctx, of.ManifestList)
	if err != nil {
		return nil, err
	}
	return iceberg.ReadManifestList(bytes.NewReader(content))
}

func (t *topicTable) entries(ctx context.Context, manifest iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	content, err := t.read(ctx, manifest.FilePath())
	if err != nil {
		return nil, err
	}
	return iceberg.ReadManifest(manifest, bytes.NewReader(content), true)
}

func periodOf(manifest iceberg.ManifestFile) day {
	firstDay := manifest.Partitions()[1].LowerBound
	if firstDay == nil || len(*firstDay) == 0 {
		return noDay
	}
	return day(int32(binary.LittleEndian.Uint32(*firstDay))).period()
}

// inventory is a snapshot's list of files while it is changed.
type inventory struct {
	*topicTable
	// manifests are those that stay as they are. The entries of the others are in changed.
	manifests []iceberg.ManifestFile
	changed   map[day][]iceberg.ManifestEntry
	dropped   []dataFile
}

// drop takes out the files that must be replaced. The test for erased rows is nil if there can be none.
func (t *topicTable) drop(ctx context.Context, from snapshot, stale *staleRows, holdsErased fileTest) (*inventory, error) {
	manifests, err := t.manifests(ctx, from)
	if err != nil {
		return nil, err
	}
	in := &inventory{topicTable: t, changed: map[day][]iceberg.ManifestEntry{}}
	for _, manifest := range manifests {
		if manifest.AddedDataFiles()+manifest.ExistingDataFiles() == 0 {
			continue
		}
		period := periodOf(manifest)
		isStale := stale.ofAny.overlap(period.lasting(daysPerPeriod))
		if holdsErased == nil && !isStale {
			in.manifests = append(in.manifests, manifest)
			continue
		}
		entries, err := t.entries(ctx, manifest)
		if err != nil {
			return nil, err
		}
		var sorting sync.Mutex
		droppedBefore := len(in.dropped)
		err = parallel.Each(ctx, maxWorkers, entries, func(ctx context.Context, entry iceberg.ManifestEntry) (err error) {
			file := describe(entry)
			isDropped := stale.replaces(file)
			if !isDropped && holdsErased != nil {
				isDropped, err = holdsErased(ctx, file)
			}
			sorting.Lock()
			defer sorting.Unlock()
			if isDropped {
				in.dropped = append(in.dropped, file)
			} else {
				in.changed[period] = append(in.changed[period], entry)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if !isStale && len(in.dropped) == droppedBefore {
			in.manifests = append(in.manifests, manifest)
			delete(in.changed, period)
		}
	}
	return in, nil
}

// successor writes the files of a snapshot that follows another, without its erased rows.
// If columns is set, it also has the tree's rows for the stale ones.
func (s *tableSync) successor(ctx context.Context, from snapshot, schema *iceberg.Schema, columns *table.Table, holdsErased fileTest) (snapshot, error) {
	r := &rewriting{tableSync: s, stale: new(staleRows), columns: columns, stored: table.Stored(columnsOf(schema.Fields()))}
	if columns != nil {
		r.stale = &s.stale
	}
	in, err := s.drop(ctx, from, r.stale, holdsErased)
	if err != nil {
		return snapshot{}, err
	}
	added, err := r.rewrite(ctx, in.dropped)
	if err != nil {
		return snapshot{}, err
	}
	s.LastSequenceNumber++
	next := snapshot{
		logEntry:       logEntry{ID: rand.Int64(), Millis: max(time.Now().UnixMilli(), s.LastUpdated+1)},
		SequenceNumber: s.LastSequenceNumber, SchemaID: schema.ID,
	}
	if s.version > 0 {
		next.ParentID = &from.ID
	}
	// An entry has its partition, and so its project.
	deleted := slices.DeleteFunc(slices.Clone(in.dropped), func(file dataFile) bool { return s.erased.Has(file.project, "") })
	if err := in.writeManifests(ctx, schema, next.ID, added, deleted); err != nil {
		return next, err
	}
	var list bytes.Buffer
	if err := iceberg.WriteManifestList(formatVersion, &list, next.ID, next.ParentID, &next.SequenceNumber, 0, in.manifests); err != nil {
		return next, err
	}
	next.Summary = in.summary(added)
	next.ManifestList, err = in.create(ctx, "metadata", listEnding, list.Bytes())
	return next, err
}

func (in *inventory) writeManifests(ctx context.Context, schema *iceberg.Schema, snapshotID int64, added, deleted []dataFile) error {
	var spec iceberg.PartitionSpec
	if err := json.Unmarshal([]byte(partitionSpec), &spec); err != nil {
		return err
	}
	byPeriod := map[day][]dataFile{}
	for period := range in.changed {
		byPeriod[period] = nil
	}
	for _, file := range added {
		byPeriod[file.day.period()] = append(byPeriod[file.day.period()], file)
	}
	if len(deleted) > 0 {
		byPeriod[lastDay] = deleted
	}
	for _, period := range slices.Sorted(maps.Keys(byPeriod)) {
		var entries []iceberg.ManifestEntry
		for _, e := range in.changed[period] {
			entries = append(entries, iceberg.NewManifestEntry(iceberg.EntryStatusEXISTING, new(e.SnapshotID()), new(e.SequenceNum()), e.FileSequenceNum(), e.DataFile()))
		}
		for _, file := range byPeriod[period] {
			entry, err := file.entry(spec, snapshotID)
			if err != nil {
				return err
			}
			entries = append(entries, entry)
		}
		var content bytes.Buffer
		name := "metadata/" + ownName(in.version+1, ".avro")
		manifest, err := iceberg.WriteManifest(in.address(name), &content, formatVersion, spec, schema, snapshotID, entries)
		if err != nil {
			return fmt.Errorf("writing a manifest: %w", err)
		}
		if err := in.createAs(ctx, name, content.Bytes()); err != nil {
			return err
		}
		in.manifests = append(in.manifests, manifest)
	}
	return nil
}

func (in *inventory) summary(added []dataFile) map[string]string {
	var files, rows int64
	for _, manifest := range in.manifests {
		files += int64(manifest.AddedDataFiles() + manifest.ExistingDataFiles())
		rows += manifest.AddedRows() + manifest.ExistingRows()
	}
	operation := "overwrite"
	if len(in.dropped) == 0 {
		operation = "append"
	}
	return map[string]string{
		"operation":        operation,
		"added-data-files": strconv.Itoa(len(added)), "deleted-data-files": strconv.Itoa(len(in.dropped)),
		"added-records": rowsIn(added), "deleted-records": rowsIn(in.dropped),
		"total-data-files": strconv.FormatInt(files, 10), "total-records": strconv.FormatInt(rows, 10),
		"total-delete-files": "0", "total-position-deletes": "0", "total-equality-deletes": "0",
	}
}

func rowsIn(files []dataFile) string {
	var rows int64
	for _, file := range files {
		rows += file.rows
	}
	return strconv.FormatInt(rows, 10)
}
