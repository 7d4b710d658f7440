package dev.firn.engine.internal.plan;

import dev.firn.engine.internal.settings.TableForm;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.feed.internal.Event;
import dev.firn.writer.internal.ChangeBatch;

/** Takes those changes of a table that its rule asks for. */
public abstract class RuledReceiver implements Subscription.Receiver {
  private final TableForm form;

  protected RuledReceiver(TableRule rule) {
    this.form = rule.form();
  }

  @Override
  public final boolean keepsEvents() {
    return form.append();
  }

  @Override
  public final boolean wants(ChangeBatch.Operation operation) {
    return takes(operation.event());
  }

  @Override
  public final boolean wantsReads() {
    return takes(Event.READ);
  }

  protected final boolean takes(Event event) {
    return form.events().contains(event);
  }
}
