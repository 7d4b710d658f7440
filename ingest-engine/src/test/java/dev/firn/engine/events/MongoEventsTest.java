package dev.firn.engine.events;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Files of a MongoDB change stream, above all those of sharded collections. */
class MongoEventsTest {
  @TempDir private Path folder;
  private EventPipeline files;
  private String file = "1";
  private int time;

  @BeforeEach
  void readFiles() {
    files = new EventPipeline(folder);
    files.wholeSource("type: files, path: in, format: mongodb-change-stream");
    files.settings("");
  }

  @Test
  void theWholeDocumentKeyIdentifiesARow() {
    insert("'region':'n','_id':1", "'_id':1,'region':'n','v':1");
    insert("'region':'s','_id':1", "'_id':1,'region':'s','v':2");
    insert("'_id':1", "'_id':1,'v':3");
    insert("'region':5,'_id':1", "'_id':1,'region':5,'v':4");
    files.sync();
    add("delete", "'region':'s','_id':1", "");
    add("delete", "'region':5,'_id':1", "");
    set("'region':'n','_id':1", "'region':'w'");
    set("'_id':1", "'v':30");
    files.sync();

    assertThat(rows("region")).containsExactly("1|null|30", "1|w|1");
  }

  @Test
  void theKeyFollowsTheShardKeyAndAReplayStillFindsTheEarlierRows() {
    insert("'_id':1", "'_id':1,'region':'n','v':1");
    insert("'_id':2", "'_id':2,'region':'n','v':2");
    set("'_id':1", "'region':'e'");
    add("delete", "'_id':2", "");
    insert("'region':'s','_id':1", "'_id':1,'region':'s','v':3");
    set("'region':'e','_id':1", "'v':10");
    files.sync();
    assertThat(rows("region")).containsExactly("1|e|10", "1|s|3");
    assertThat(files.copies("public.docs")).isOne();
    assertThat(files.recopy("public.docs")).isEmpty();
    assertThat(rows("region")).containsExactly("1|e|10", "1|s|3");

    add("delete", "'region':'s','_id':1", "");
    add("reshardCollection", "", ",'operationDescription':{'shardKey':{'_id':'hashed'}}");
    set("'_id':1", "'v':11");
    files.sync();
    assertThat(rows("region")).containsExactly("1|e|11");
  }

  @Test
  void aNestedShardKeyIsAColumnUnlessItWouldShowAHiddenField() {
    insert("'home.zip':'secret-1','_id':1", "'_id':1,'home':{'zip':'secret-1'},'v':1");
    insert("'home.zip':'secret-2','_id':1", "'_id':1,'home':{'zip':'secret-2'},'v':2");
    set("'home.zip':'secret-1','_id':1", "'home.street':'x','v':10");
    set("'home.zip':'secret-2','_id':1", "'home.zip':'secret-3'");
    files.settings("tables: [{match: public.docs, columns: {home: {exclude: true}}}]");
    assertThat(files.syncParking("public.docs")).contains("home.zip");

    files.settings(
        "tables: [{match: public.docs, columns: {home: {exclude: true}, home.zip: {}}}]");
    files.sync();
    assertThat(rows("home.zip")).containsExactly("1|secret-1|10", "1|secret-3|2");
  }

  @Test
  void aNewNestedShardKeyParksATableThatCannotBeReplayedUntilItsKeyIsNamed() {
    insert("'_id':1", "'_id':1,'home':{'zip':1},'v':1");
    files.sync();
    files.remove(file);
    file = "2";
    set("'home.zip':1,'_id':1", "'v':2");
    assertThat(files.syncParking("public.docs")).contains("keep it with key");

    files.settings("tables: [{match: public.docs, key: [_id]}]");
    assertThat(files.recopy("public.docs")).isEmpty();
    assertThat(rows("home")).containsExactly("1|{\"zip\":1}|2");
  }

  @Test
  void aChangeInsideAMaskedFieldStopsInPlaceOfLeavingNull() {
    files.settings("tables: [{match: public.docs, columns: {card: {mask: sha256}}}]");
    insert("'_id':1", "'_id':1,'card':{'number':'1'},'v':1");
    set("'_id':1", "'card.number':'2'");

    assertThat(files.syncParking("public.docs")).contains("masked field card");
    assertThat(rows("card")).singleElement().asString().matches("1\\|\\p{XDigit}{64}\\|1");
  }

  @Test
  void aNullIdIsAKeyAndABlankNameAColumn() {
    insert("'_id':0", "'_id':0,'':'zero','v':1");
    insert("'_id':null", "'_id':null,'':'none','v':2");
    set("'_id':null", "'':'changed'");
    files.sync();
    assertThat(rows("_blank")).containsExactly("0|changed|2", "0|zero|1");

    add("delete", "'_id':null", "");
    files.sync();
    assertThat(rows("_blank")).containsExactly("0|zero|1");
  }

  @Test
  void readsTheBinariesOfLegacyJson() {
    insert(
        "'_id':1",
        "'_id':1,'v':{'$binary':'AAAAAAAAQACAAAAAAAAAAQ==','$type':'04'},"
            + "'bytes':{'$binary':'QUJD','$type':'00'}");
    files.sync();

    assertThat(rows("bytes")).containsExactly("1|ABC|00000000-0000-4000-8000-000000000001");
  }

  private void insert(String key, String document) {
    add("insert", key, ",'fullDocument':{" + document + "}");
  }

  private void set(String key, String fields) {
    add("update", key, ",'updateDescription':{'updatedFields':{" + fields + "}}");
  }

  private void add(String operation, String key, String rest) {
    files.add(
        file,
        "{'operationType':'%s','clusterTime':{'$timestamp':{'t':1760000000,'i':%d}},'ns':{'db':'public','coll':'docs'},'documentKey':{%s}%s}"
            .formatted(operation, ++time, key, rest));
  }

  private List<String> rows(String column) {
    return files.select("public.docs", "_id", column, "v");
  }
}
