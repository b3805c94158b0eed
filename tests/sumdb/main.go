// Checks Sayso's checkpoints, exports, receipts and proofs with Go's own transparency-log
// packages, and with none of Sayso's code.
//
//	sumdb checkpoint  KEY NOTE
//	sumdb export      KEY EXPORT              a whole log
//	sumdb receipt     KEY RECEIPT
//	sumdb consistency KEY EARLIER LATER PROOF the proof is one base64 hash a line
//
// Every argument is a file. On success it prints the size of the log; otherwise it exits with 1.
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func require(holds bool, otherwise string) {
	if !holds {
		log.Fatal(otherwise)
	}
}

func open(key note.Verifier, signed []byte) tlog.Tree {
	lines := strings.Split(must(note.Open(signed, note.VerifierList(key))).Text, "\n")
	require(len(lines) == 4 && lines[0] == key.Name(), "not a checkpoint of this log")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

// event returns the index and hash of a line's leaf, after checking the line's detail against it.
func event(line []byte) (int64, tlog.Hash) {
	var members struct {
		Seq        int64
		LeafHash   json.RawMessage `json:"leaf_hash"`
		DetailHash tlog.Hash       `json:"detail_hash"`
		Salt       []byte
		Detail     json.RawMessage
	}
	check(json.Unmarshal(line, &members))
	if members.Detail != nil {
		require(sha256.Sum256(append(members.Salt, members.Detail...)) == members.DetailHash, "wrong detail")
	}
	leaf, _, found := strings.Cut(string(line), `,"leaf_hash":`+string(members.LeafHash))
	require(found, "no leaf hash")
	return members.Seq - 1, tlog.RecordHash([]byte(leaf + "}"))
}

func export(key note.Verifier, file []byte) (signed tlog.Tree) {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	var size int64
	for _, line := range bytes.Split(bytes.TrimSpace(file), []byte("\n")) {
		var members struct{ Checkpoint string }
		check(json.Unmarshal(line, &members))
		if members.Checkpoint != "" {
			signed = open(key, []byte(members.Checkpoint))
			require(signed == tlog.Tree{N: size, Hash: must(tlog.TreeHash(size, reader))}, "wrong root")
			continue
		}
		index, hash := event(line)
		require(index == size, "wrong seq")
		stored = append(stored, must(tlog.StoredHashesForRecordHash(index, hash, reader))...)
		size++
	}
	require(signed.N == size, "no last checkpoint")
	return signed
}

func receipt(key note.Verifier, file []byte) tlog.Tree {
	var members struct {
		Checkpoint string
		Events     []struct {
			Event json.RawMessage
			Proof tlog.RecordProof
		}
	}
	check(json.Unmarshal(file, &members))
	require(len(members.Events) > 0, "no events")
	tree := open(key, []byte(members.Checkpoint))
	for _, proved := range members.Events {
		index, hash := event(proved.Event)
		check(tlog.CheckRecord(proved.Proof, tree.N, tree.Hash, index, hash))
	}
	return tree
}

func consistency(earlier, later tlog.Tree, file []byte) tlog.Tree {
	var proof tlog.TreeProof
	for _, hash := range strings.Fields(string(file)) {
		proof = append(proof, must(tlog.ParseHash(hash)))
	}
	check(tlog.CheckTree(proof, later.N, later.Hash, earlier.N, earlier.Hash))
	return later
}

func main() {
	log.SetFlags(0)
	const usage = "usage: sumdb checkpoint|export|receipt KEY FILE, or sumdb consistency KEY EARLIER LATER PROOF"
	require(len(os.Args) >= 4, usage)
	var files [][]byte
	for _, name := range os.Args[2:] {
		files = append(files, must(os.ReadFile(name)))
	}
	key := must(note.NewVerifier(strings.TrimSpace(string(files[0]))))
	switch command := os.Args[1]; {
	case command == "checkpoint":
		fmt.Println(open(key, files[1]).N)
	case command == "export":
		fmt.Println(export(key, files[1]).N)
	case command == "receipt":
		fmt.Println(receipt(key, files[1]).N)
	case command == "consistency" && len(files) == 4:
		fmt.Println(consistency(open(key, files[1]), open(key, files[2]), files[3]).N)
	default:
		log.Fatal(usage)
	}
}
