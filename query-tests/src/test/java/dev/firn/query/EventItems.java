package dev.firn.query;

/** The contract's source as Debezium's events of {@code public.items}, wherever they are kept. */
abstract class EventItems implements SourceUnderTest {
  @Override
  public String table() {
    return "public.items";
  }

  @Override
  public boolean hasRows() {
    return false;
  }

  @Override
  public void addNoteColumn() {}
}
