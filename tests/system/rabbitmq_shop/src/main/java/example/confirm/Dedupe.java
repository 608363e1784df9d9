package example.confirm;

import example.Journal;
import org.springframework.amqp.rabbit.annotation.Argument;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.context.annotation.Profile;
import org.springframework.stereotype.Component;

/**
 * Makes it safe for {@link ConfirmCallbacks} to send again whenever it is unsure. Spring puts the
 * id of the CorrelationData in a header, and this queue takes each id once within an hour.
 */
@Profile("waybill")
@Component
class Dedupe {
  private final Journal journal;

  Dedupe(Journal journal) {
    this.journal = journal;
  }

  @RabbitListener(
      queuesToDeclare =
          @Queue(
              name = "receipts.once",
              arguments = {
                @Argument(name = "x-dedup-window", value = "1h"),
                @Argument(
                    name = "x-deduplication-header",
                    value = "spring_returned_message_correlation")
              }))
  void mail(String order) {
    journal.note(order, "mailed");
  }
}
