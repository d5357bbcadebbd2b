// Command radar-output-restructure converts the Avro files of Kafka Connect sinks into a tree by project, user, topic and hour.
package main

import "github.com/radaroutputrestructure/radar-output-restructure/cmd"

func main() { cmd.Main(cmd.Plugins{}) }
