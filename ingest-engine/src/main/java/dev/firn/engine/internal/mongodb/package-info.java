/** MongoDB and Atlas as a source, through change streams. */
@NullMarked
package dev.firn.engine.internal.mongodb;

import org.jspecify.annotations.NullMarked;
