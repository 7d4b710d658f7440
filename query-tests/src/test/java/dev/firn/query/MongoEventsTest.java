package dev.firn.query;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Files of a MongoDB change stream, above all those of sharded collections. */
class MongoEventsTest {
  private static final AtomicInteger COUNT = new AtomicInteger();

  @AutoClose private final Rig rig = new Rig("mongofiles" + COUNT.incrementAndGet());
  private String file = "1";
  private int time;

  @BeforeEach
  void readFiles() {
    rig.sourceKeys("{type: files, path: in, format: mongodb-change-stream}");
  }

  @Test
  void theWholeDocumentKeyIdentifiesARow() {
    insert("'region':'n','_id':1", "'_id':1,'region':'n','v':1");
    insert("'region':'s','_id':1", "'_id':1,'region':'s','v':2");
    insert("'_id':1", "'_id':1,'v':3");
    insert("'region':5,'_id':1", "'_id':1,'region':5,'v':4");
    rig.sync();
    add("delete", "'region':'s','_id':1", "");
    add("delete", "'region':5,'_id':1", "");
    set("'region':'n','_id':1", "'region':'w'");
    set("'_id':1", "'v':30");
    rig.sync();

    assertThat(rows("region")).containsExactly("1|w|1", "1|null|30");
  }

  @Test
  void theKeyFollowsTheShardKeyAndAReplayStillFindsTheEarlierRows() {
    insert("'_id':1", "'_id':1,'region':'n','v':1");
    insert("'_id':2", "'_id':2,'region':'n','v':2");
    set("'_id':1", "'region':'e'");
    add("delete", "'_id':2", "");
    insert("'region':'s','_id':1", "'_id':1,'region':'s','v':3");
    set("'region':'e','_id':1", "'v':10");
    rig.sync();
    assertThat(rows("region")).containsExactly("1|e|10", "1|s|3");
    assertThat(rig.lake().copies("public.docs")).isOne();
    rig.recopy("public.docs");
    assertThat(rows("region")).containsExactly("1|e|10", "1|s|3");

    add("delete", "'region':'s','_id':1", "");
    add("reshardCollection", "", ",'operationDescription':{'shardKey':{'_id':'hashed'}}");
    set("'_id':1", "'v':11");
    rig.sync();
    assertThat(rows("region")).containsExactly("1|e|11");
  }

  @Test
  void aNestedShardKeyIsAColumnUnlessItWouldShowAHiddenField() {
    insert("'home.zip':'secret-1','_id':1", "'_id':1,'home':{'zip':'secret-1'},'v':1");
    insert("'home.zip':'secret-2','_id':1", "'_id':1,'home':{'zip':'secret-2'},'v':2");
    set("'home.zip':'secret-1','_id':1", "'home.street':'x','v':10");
    set("'home.zip':'secret-2','_id':1", "'home.zip':'secret-3'");
    rig.settings("tables: [{match: public.docs, columns: {home: {exclude: true}}}]");
    assertThat(rig.syncParking("public.docs")).contains("home.zip");

    rig.settings("tables: [{match: public.docs, columns: {home: {exclude: true}, home.zip: {}}}]");
    rig.sync();
    assertThat(rows("\"home.zip\"")).containsExactly("1|secret-1|10", "1|secret-3|2");
  }

  @Test
  void aNewNestedShardKeyParksATableThatCannotBeReplayedUntilItsKeyIsNamed() throws IOException {
    insert("'_id':1", "'_id':1,'home':{'zip':1},'v':1");
    rig.sync();
    Files.delete(rig.folder().resolve("in").resolve(file));
    file = "2";
    set("'home.zip':1,'_id':1", "'v':2");
    assertThat(rig.syncParking("public.docs")).contains("keep it with key");

    rig.settings("tables: [{match: public.docs, key: [_id]}]").recopy("public.docs");
    assertThat(rows("home")).containsExactly("1|{\"zip\":1}|2");
  }

  @Test
  void aChangeInsideAMaskedFieldStopsInPlaceOfLeavingNull() {
    rig.settings("tables: [{match: public.docs, columns: {card: {mask: sha256}}}]");
    insert("'_id':1", "'_id':1,'card':{'number':'1'},'v':1");
    set("'_id':1", "'card.number':'2'");

    assertThatThrownBy(rig::sync)
        .isInstanceOf(FirnException.NeedsDecision.class)
        .hasMessageContaining("masked field card");
    assertThat(rows("length(card)")).containsExactly("1|64|1");
  }

  @Test
  void readsTheBinariesOfLegacyJson() {
    insert(
        "'_id':1",
        "'_id':1,'v':{'$binary':'AAAAAAAAQACAAAAAAAAAAQ==','$type':'04'},"
            + "'bytes':{'$binary':'QUJD','$type':'00'}");
    rig.sync();

    assertThat(rows("from_utf8(bytes)"))
        .containsExactly("1|ABC|00000000-0000-4000-8000-000000000001");
  }

  private void insert(String key, String document) {
    add("insert", key, ",'fullDocument':{" + document + "}");
  }

  private void set(String key, String fields) {
    add("update", key, ",'updateDescription':{'updatedFields':{" + fields + "}}");
  }

  private void add(String operation, String key, String rest) {
    Events.append(
        rig.folder().resolve("in").resolve(file),
        Events.json(
            "{'operationType':'%s','clusterTime':{'$timestamp':{'t':1760000000,'i':%d}},'ns':{'db':'public','coll':'docs'},'documentKey':{%s}%s}"
                .formatted(operation, ++time, key, rest)));
  }

  private List<String> rows(String column) {
    return rig.lake().query("SELECT _id, " + column + ", v FROM docs ORDER BY 1, 2");
  }
}
