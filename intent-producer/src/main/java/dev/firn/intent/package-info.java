/** The application's side of an intent log. Start at {@link dev.firn.intent.IntentProducer}. */
@NullMarked
package dev.firn.intent;

import org.jspecify.annotations.NullMarked;
