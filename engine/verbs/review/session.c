#include "engine/verbs/review/session.h"

#include "engine/verbs/review/keyboard.h"
#include "recover/display.h"

#include <string.h>
#include <sys/ioctl.h>

enum {
    USUAL_COLUMNS = 80,
    LEAST_ROWS = 5,
};

enum place {
    AT_OVERVIEW,
    AT_HUNK,
    AT_SUMMARY,
};

struct session {
    struct sheet *sheet;
    const struct subject *subject;
    struct keyboard keyboard;
    enum place place;
    size_t hunk;
    struct page page;
    size_t rows;    /* of the terminal, less the prompt's */
    size_t printed; /* bytes of the page */
    bool ended;
    enum verdict verdict;
    struct buffer *message;
};

static const char *const help[][2] = {
    {"y  n", "accept or reject this hunk"},
    {"a  d", "the same for this hunk and the undecided rest of its file"},
    {"A  D", "the same for all that is undecided, in every file"},
    {"u", "leave this hunk undecided"},
    {"s", "split this hunk; once more splits it line by line"},
    {"j  k", "go to the next or the previous hunk, answered or not (also arrows)"},
    {"]  [", "go to the next or the previous file"},
    {"g", "list the files, and go to one by its number or part of its name"},
    {"/", "go to the next hunk that adds or removes some text"},
    {"Space", "show more of what is too long for the screen"},
    {"p  t", "show this again, or the task, the reply and the files"},
    {"m", "send the whole draft back to a child, with a message"},
    {"f", "finish: go to the summary, where c confirms the answers"},
    {"q", "quit with nothing changed (also Ctrl-C)"},
};

static void session_close(struct session *session)
{
    keyboard_close(&session->keyboard);
    page_release(&session->page);
}

static struct hunk_counts count_all(const struct session *session)
{
    return sheet_count(session->sheet, 0, session->sheet->pieces.count);
}

static bool can_confirm(const struct session *session)
{
    struct hunk_counts counts = count_all(session);
    return counts.of[ACCEPTED] > 0 || counts.of[UNDECIDED] == 0;
}

/* Showing */

static void begin_page(struct session *session)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    session->page.columns = size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
    session->rows = size.ws_row >= LEAST_ROWS ? size.ws_row - 1U : SIZE_MAX;
    buffer_resize(&session->page.rows, 0);
    buffer_append_byte(&session->page.rows, '\n');
    session->printed = 0;
}

static struct bytes unprinted(const struct session *session)
{
    return bytes_after(buffer_bytes(&session->page.rows), session->printed);
}

static void print_rows(struct session *session, size_t count)
{
    struct bytes all = unprinted(session);
    struct bytes rest = all;
    for (; count > 0 && rest.size > 0; count--)
        bytes_take_until(&rest, '\n');
    print_raw(STDOUT_FILENO, (struct bytes){all.data, all.size - rest.size});
    session->printed += all.size - rest.size;
}

static void show_place(struct session *session)
{
    struct page *page = &session->page;
    begin_page(session);
    if (session->place == AT_HUNK) {
        screen_hunk(page, session->sheet, session->hunk);
    } else if (session->place == AT_OVERVIEW) {
        screen_subject(page, session->subject);
        screen_files(page, session->sheet, BY_NUMBER);
    } else {
        screen_files(page, session->sheet, BY_ANSWER);
        screen_summary(page, session->sheet, session->subject);
    }
    /* The end of a summary is what gets confirmed, so it is never held back. */
    print_rows(session, session->place == AT_SUMMARY ? SIZE_MAX : session->rows);
}

static void show_help(const struct session *session)
{
    AUTO(page_release) struct page page = {.columns = session->page.columns};
    for (size_t i = 0; i < COUNT_OF(help); i++)
        page_quote(&page, STYLE_PLAIN, help[i][0], help[i][1]);
    print_raw_buffer(STDOUT_FILENO, &page.rows);
}

static void remark(const char *text)
{
    print_format(STDOUT_FILENO, STYLE_WARNING, "%s\n", text);
}

static void append_hunk_prompt(const struct session *session, bool brief, struct buffer *text)
{
    static const char *const questions[] = {"Accept?", "Accepted; keep?", "Rejected; accept?"};
    const struct sheet *sheet = session->sheet;
    const struct piece *piece = sheet_piece(sheet, session->hunk);
    const struct sheet_file *file = sheet_file_of(sheet, session->hunk);
    bool splits = sheet_hunk_end(sheet, session->hunk) > session->hunk + 1;
    buffer_printf(text, "(file %zu/%zu, hunk %zu/%zu) %s [y,n,", piece->file + 1,
                  sheet->files.count, sheet_count(sheet, file->first_piece, session->hunk + 1).all,
                  sheet_count(sheet, file->first_piece, file->end_piece).all,
                  questions[piece->decision]);
    buffer_printf(text, "%s%s%s?] ", brief ? "" : "a,d,", splits && !brief ? "s," : "",
                  brief ? "" : "j,k,g,f,q,");
}

static void show_prompt(const struct session *session)
{
    const char *send_back = session->subject->can_send_back ? "m send back, " : "";
    size_t more = lines_count_breaks(unprinted(session));
    AUTO(buffer_release) struct buffer text = {0};
    if (more > 0)
        buffer_printf(&text, "[Space: %zu more line%s] ", more, more == 1 ? "" : "s");
    if (session->place == AT_HUNK)
        append_hunk_prompt(session, more > 0, &text);
    else if (session->place == AT_OVERVIEW)
        buffer_printf(&text, "Enter review, A accept all, %sq quit [?] ", more ? "" : send_back);
    else
        buffer_printf(&text, "%sk back, g go to a file, %sq quit [?] ",
                      can_confirm(session) ? "c confirm, " : "", send_back);
    print_buffer(STDOUT_FILENO, STYLE_BOLD, &text);
}

/* Moving */

static void go_to_place(struct session *session, enum place place)
{
    /* Otherwise a stray paste of "Accept" would accept all and confirm it, unseen. */
    if (place == AT_SUMMARY)
        keyboard_drop_typed();
    session->place = place;
    show_place(session);
}

/* Past the last hunk is the summary. */
static void go_to(struct session *session, size_t hunk)
{
    bool exists = hunk < session->sheet->pieces.count;
    if (exists)
        session->hunk = hunk;
    go_to_place(session, exists ? AT_HUNK : AT_SUMMARY);
}

static void go_on(struct session *session)
{
    go_to(session,
          sheet_find_undecided(session->sheet, sheet_hunk_end(session->sheet, session->hunk)));
}

static void go_back(struct session *session, size_t piece)
{
    if (piece == 0)
        go_to_place(session, AT_OVERVIEW);
    else
        go_to(session, sheet_hunk_before(session->sheet, piece));
}

static void end(struct session *session, enum verdict verdict)
{
    session->ended = true;
    session->verdict = verdict;
}

/* False if the person gave nothing, or ended the session. */
static bool ask_for_line(struct session *session, const char *prompt, struct buffer *line)
{
    AUTO(buffer_release) struct buffer typed = {0};
    if (!keyboard_line(&session->keyboard, bytes_of(prompt), &typed)) {
        print_raw(STDOUT_FILENO, bytes_of("\n"));
        end(session, VERDICT_QUIT);
        return false;
    }
    struct bytes text = bytes_trim(buffer_bytes(&typed), " \t\r\n");
    buffer_resize(line, 0);
    buffer_append(line, text.data, text.size);
    session->page.rows.failed |= typed.failed || line->failed;
    return line->size > 0;
}

/* By its number, or else the next one with this in its name. */
static const struct sheet_file *find_file(const struct session *session, const char *text)
{
    const struct list *files = &session->sheet->files;
    char *rest = NULL;
    unsigned long number = strtoul(text, &rest, 10);
    if (!*rest)
        return number >= 1 && number <= files->count ? files->items[number - 1] : NULL;
    size_t from =
        session->place == AT_HUNK ? sheet_piece(session->sheet, session->hunk)->file + 1 : 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct sheet_file *file = files->items[(from + i) % files->count];
        const char *before = file->item->before.path;
        const char *after = file->item->after.path;
        if ((before && strstr(before, text)) || (after && strstr(after, text)))
            return file;
    }
    return NULL;
}

static void go_to_file(struct session *session)
{
    AUTO(page_release)
    struct page list = {.columns = session->page.columns, .colour = session->page.colour};
    screen_files(&list, session->sheet, BY_NUMBER);
    print_raw_buffer(STDOUT_FILENO, &list.rows);
    AUTO(buffer_release) struct buffer typed = {0};
    if (!ask_for_line(session, "Go to which file (number or name)? ", &typed))
        return;
    const struct sheet_file *file = find_file(session, buffer_text(&typed));
    if (file)
        go_to(session, file->first_piece);
    else
        remark("There is no such file.");
}

static void search(struct session *session)
{
    AUTO(buffer_release) struct buffer typed = {0};
    if (!ask_for_line(session, "Search for which text? ", &typed))
        return;
    size_t from = session->place == AT_HUNK ? sheet_hunk_end(session->sheet, session->hunk) : 0;
    size_t hunk = sheet_search(session->sheet, from, buffer_bytes(&typed));
    if (hunk != NO_HUNK)
        go_to(session, hunk);
    else
        remark("No changed line has that text.");
}

/* Keys. Each obey function returns whether the key is one of its own. */

static void split(struct session *session)
{
    size_t count = sheet_split(session->sheet, session->hunk);
    if (count == 1) {
        remark("This hunk cannot be split.");
        return;
    }
    print_format(STDOUT_FILENO, STYLE_BOLD, "Split into %zu hunks.\n", count);
    show_place(session);
}

static bool obey_at_hunk(struct session *session, int key)
{
    struct sheet *sheet = session->sheet;
    const struct sheet_file *file = sheet_file_of(sheet, session->hunk);
    size_t next = sheet_hunk_end(sheet, session->hunk);
    enum decision decision = key == 'y' || key == 'a' ? ACCEPTED : REJECTED;
    if (key == 'y' || key == 'n' || key == 'u') {
        sheet_decide(sheet, session->hunk, next, key == 'u' ? UNDECIDED : decision);
        go_on(session);
    } else if (key == 'a' || key == 'd') {
        sheet_decide(sheet, session->hunk, next, decision);
        sheet_decide_undecided(sheet, next, file->end_piece, decision);
        go_on(session);
    } else if (key == 's') {
        split(session);
    } else if (key == 'j' || key == 'J' || key == KEY_DOWN) {
        go_to(session, next);
    } else if (key == 'k' || key == 'K' || key == KEY_UP) {
        go_back(session, session->hunk);
    } else if (key == ']' || key == KEY_RIGHT) {
        go_to(session, file->end_piece);
    } else if (key == '[' || key == KEY_LEFT) {
        go_to(session,
              sheet_file_of(sheet, file->first_piece - (file->first_piece > 0))->first_piece);
    } else {
        return false;
    }
    return true;
}

static bool obey_at_overview(struct session *session, int key)
{
    if (key != '\n' && key != ' ' && key != 'j' && key != KEY_DOWN)
        return false;
    go_to(session, session->hunk);
    return true;
}

/* Not y, which may still be held down, nor Enter, which git has taught to follow each answer. */
static bool obey_at_summary(struct session *session, int key)
{
    if (key == 'c' && can_confirm(session))
        end(session, VERDICT_CONFIRMED);
    else if (key == 'c')
        remark("Nothing is accepted, so there is nothing to confirm. D rejects the rest.");
    else if ((key == 'k' || key == 'K' || key == KEY_UP) && session->sheet->pieces.count > 0)
        go_to(session, session->hunk);
    else
        return false;
    return true;
}

static void send_back(struct session *session)
{
    struct hunk_counts counts = count_all(session);
    if (!session->subject->can_send_back) {
        remark("Sending back needs a model, and none is set.\n"
               "Quit, and start again with `subtx review --model PROTOCOL/NAME`.");
        return;
    }
    if (counts.of[UNDECIDED] < counts.all)
        remark("The whole draft goes back, and your answers are dropped.");
    if (ask_for_line(session, "Message for the child (empty to stay): ", session->message))
        end(session, VERDICT_SEND_BACK);
}

/* In git, q keeps the answers so far; so here it does not drop them without a word. */
static void quit(struct session *session)
{
    if (session->place == AT_SUMMARY || count_all(session).of[ACCEPTED] == 0) {
        end(session, VERDICT_QUIT);
        return;
    }
    go_to_place(session, AT_SUMMARY);
    remark("Quitting drops these answers: q again quits, and c confirms them.");
}

static bool obey_anywhere(struct session *session, int key)
{
    if (key == 'A' || key == 'D') {
        sheet_decide_undecided(session->sheet, 0, session->sheet->pieces.count,
                               key == 'A' ? ACCEPTED : REJECTED);
        go_to_place(session, AT_SUMMARY);
    } else if (key == 'f' || key == 't') {
        go_to_place(session, key == 'f' ? AT_SUMMARY : AT_OVERVIEW);
    } else if (key == 'p' || key == KEY_RESUMED) {
        show_place(session);
    } else if (key == 'g') {
        go_to_file(session);
    } else if (key == '/') {
        search(session);
    } else if (key == 'm') {
        send_back(session);
    } else if (key == '?') {
        show_help(session);
    } else if (key == 'q') {
        quit(session);
    } else if (key == KEY_END) {
        end(session, VERDICT_QUIT);
    } else {
        return false;
    }
    return true;
}

/* Shows the prompt, and does what one key asks. */
static void take_turn(struct session *session)
{
    static bool (*const obey_at[])(struct session *, int) = {obey_at_overview, obey_at_hunk,
                                                             obey_at_summary};
    bool has_more = unprinted(session).size > 0;
    show_prompt(session);
    if (print_output_error())
        return;
    int key = 0;
    do
        key = keyboard_key(&session->keyboard);
    while (session->place != AT_OVERVIEW && (key == '\n' || (key == ' ' && !has_more)));
    if (key == ' ' && has_more) {
        print_erase_line();
        print_rows(session, session->rows);
        return;
    }
    print_format(STDOUT_FILENO, STYLE_PLAIN, "%.*s\n", key > ' ' && key <= '~', &(char){(char)key});
    if (!obey_at[session->place](session, key) && !obey_anywhere(session, key))
        remark("That key does nothing here; ? lists the keys.");
}

enum subtx_status session_run(struct sheet *sheet, const struct subject *subject,
                              enum session_start start, int cancel_fd, enum verdict *verdict,
                              struct buffer *message, struct subtx_error *err)
{
    AUTO(session_close)
    struct session session = {sheet, subject, .page.colour = display_has_colour(STDOUT_FILENO),
                              .message = message};
    TRY(keyboard_open(&session.keyboard, cancel_fd, err));
    if (start == START_AT_OVERVIEW) {
        show_place(&session);
    } else {
        session.place = AT_SUMMARY;
        session.hunk = sheet->pieces.count > 0 ? sheet_hunk_before(sheet, sheet->pieces.count) : 0;
        begin_page(&session);
        screen_summary(&session.page, sheet, subject);
        print_rows(&session, SIZE_MAX);
    }
    /* Nobody may answer for what could not be shown. */
    while (!session.ended && !session.page.rows.failed && !print_output_error())
        take_turn(&session);
    *verdict = session.verdict;
    return session.page.rows.failed ? error_memory(err) : SUBTX_OK;
}
