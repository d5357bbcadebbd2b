//go:build unix

package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"gopkg.in/yaml.v3"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/binary"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
)

const (
	// firstHour is 2023-11-14 22:00 UTC.
	firstHour = 1_699_999_200
	// participant starts each user ID.
	participant = "participant"
)

// longAgo is when source files were written: old enough for the cleaner.
var longAgo = time.Date(2024, 3, 26, 5, 58, 32, 0, time.UTC)

// site is one deployment: its stores and settings, and the records that its source was given.
// The input is the folder "topics", and the output the folder "output".
type site struct {
	t              *testing.T
	folder         string
	source, target *store
	proxies        []*testserver.Proxy
	redisServer    *testserver.Redis
	redis          *redis.Client

	settings   map[string]any
	flags, env []string

	// Records are spread over this many users, and two hours.
	users int
	// endInName names files as the HDFS sink does.
	endInName bool
	// topicOf gives the topic of each record, by its number.
	topicOf []string
	offsets map[string]int
}

// newSite makes its test a parallel one.
func newSite(t *testing.T, source, target storage) *site {
	t.Parallel()
	binary.Code(t, module)
	s := &site{t: t, folder: newFolder(t), settings: map[string]any{}, users: 2, offsets: map[string]int{}}
	must(t, os.Mkdir(s.tempFolder(), 0o755))
	s.source, s.target = source(t, s.folder, "source"), target(t, s.folder, "target")
	s.set("paths.inputs", []string{"topics"})
	s.set("worker.minimumFileAge", 0)
	s.set("compression.type", "gzip")
	for side, store := range map[string]*store{"source": s.source, "target": s.target} {
		if store.settings != nil {
			s.set(side+".type", store.kind)
			s.set(side+"."+store.kind, store.settings)
		}
	}
	if s.source.kind == "hdfs" {
		s.flags, s.endInName = []string{"-n", s.source.endpoint, s.source.bucket + "topics"}, true
	}
	return s
}

func (s *site) tempFolder() string { return filepath.Join(s.folder, "tmp") }

// set changes the settings of the processes that start from now on.
func (s *site) set(key string, value any) {
	block, names := s.settings, strings.Split(key, ".")
	for _, name := range names[:len(names)-1] {
		if block[name] == nil {
			block[name] = map[string]any{}
		}
		block = block[name].(map[string]any)
	}
	block[names[len(names)-1]] = value
}

func (s *site) writeSettings() {
	text, err := yaml.Marshal(s.settings)
	must(s.t, err)
	onDisk(s.t, s.folder, "").put("restructure.yml", text, time.Now())
}

func (s *site) withRedis() *site {
	s.redisServer = testserver.StartRedis(s.t)
	s.redis = redis.NewClient(&redis.Options{Addr: s.redisServer.Address})
	s.t.Cleanup(func() { _ = s.redis.Close() })
	s.set("redis.uri", s.redisServer.URI)
	return s
}

func leaseKey(topic string) string   { return "radar-output/lock/" + topic + ".lock" }
func offsetsKey(topic string) string { return "offsets/" + topic + ".json" }

func (s *site) redisValue(key string) string {
	value, err := s.redis.Get(s.t.Context(), key).Result()
	must(s.t, err)
	return value
}

func (s *site) setInRedis(key, value string) {
	must(s.t, s.redis.Set(s.t.Context(), key, value, 0).Err())
}

func (s *site) deleteInRedis(key string) { must(s.t, s.redis.Del(s.t.Context(), key).Err()) }

// sinkFile is a source file of the records numbered from first on.
type sinkFile struct {
	name           string
	content        []byte
	first, records int
	start          int // offset
}

func (s *site) userOf(n int) string { return fmt.Sprint(participant, n%s.users) }
func (s *site) hourOf(n int) int    { return n / s.users % 2 }
func (s *site) timeOf(n int) float64 {
	return float64(firstHour+3600*s.hourOf(n)+n%3600) + 0.25
}

// next makes a partition's next file, whose records the output is from now on expected to hold.
func (s *site) next(topic string, partition, records int) sinkFile {
	prefix := fmt.Sprintf("topics/%s/partition=%d/%[1]s+%[2]d", topic, partition)
	file := sinkFile{first: len(s.topicOf), records: records, start: s.offsets[prefix]}
	s.offsets[prefix] += records
	file.name = fmt.Sprintf("%s+%010d", prefix, file.start)
	if s.endInName {
		file.name += fmt.Sprintf("+%010d", file.start+records-1)
	}
	var values []any
	for n := file.first; n < file.first+records; n++ {
		s.topicOf = append(s.topicOf, topic)
		values = append(values, avrotest.Numbered("study", s.userOf(n), s.timeOf(n), n))
	}
	file.name, file.content = file.name+".avro", avrotest.File{Schema: avrotest.NumberedSchema, PerBlock: 5}.Bytes(values...)
	return file
}

// add writes files of that many records to a topic's first partition.
func (s *site) add(topic string, files, records int) []sinkFile {
	return s.addTo(topic, 0, files, records)
}

func (s *site) addTo(topic string, partition, files, records int) (added []sinkFile) {
	for range files {
		file := s.next(topic, partition, records)
		s.source.put(file.name, file.content, longAgo)
		added = append(added, file)
	}
	return added
}
