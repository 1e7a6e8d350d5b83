//! What simulated stories are about. The places are invented, and no person is named.

pub const CATEGORIES: [&str; 8] = ["politics", "business", "science", "sport", "culture", "health", "travel", "food"];

/// Each region, and the town that stands for it in headlines.
pub const REGIONS: [(&str, &str); 5] =
    [("north", "Norhaven"), ("south", "Southmere"), ("east", "Eastwold"), ("west", "Westerby"), ("central", "Midlow")];

/// A story whose headline has this in it is local to a region.
pub const TOWN: &str = "{town}";

/// A subject within a category. Its headlines share a word, so titles say more about a story than its category does.
pub struct Subject {
    pub headlines: [&'static str; HEADLINES_A_SUBJECT],
    pub summary: &'static str,
}

pub const HEADLINES_A_SUBJECT: usize = 3;
pub const SUBJECTS_A_CATEGORY: usize = 4;

const fn subject(headlines: [&'static str; HEADLINES_A_SUBJECT], summary: &'static str) -> Subject {
    Subject { headlines, summary }
}

/// In the order of [`CATEGORIES`].
#[rustfmt::skip]
pub const SUBJECTS: [Subject; CATEGORIES.len() * SUBJECTS_A_CATEGORY] = [
    subject(["{town} passes its budget after an all-night sitting", "Who gains and who pays in this year’s budget", "Libraries spared as budget talks end in a deal"],
        "Weeks of bargaining came down to three lines in a spreadsheet, and one vote that nobody had counted on."),
    subject(["A record turnout leaves the election too close to call", "The five streets that may decide the {town} election", "First-time voters reshape the election map"],
        "Queues formed before dawn, and officials say that the last boxes will not be opened until tomorrow."),
    subject(["Old docks in {town} to make way for new housing", "Housing bill clears its last hurdle", "Can empty offices solve the housing shortage?"],
        "Planners promise thousands of homes within a decade. Neighbours want to know where the schools will go."),
    subject(["Trams return to {town} after sixty years", "Ministers back free trams for the under-18s", "Why the new trams are running two years late"],
        "Supporters see quieter streets and busier shops, while the auditors are still asking about the bill."),
    subject(["Prices ease for a third month running", "Why coffee prices keep climbing", "Shoppers in {town} feel the turn in prices first"],
        "The figures surprised forecasters, but households may wait until spring to notice the difference."),
    subject(["Battery factory brings 900 jobs to {town}", "Inside the factory that never turns on the lights", "A shuttered factory reopens, owned by its workers"],
        "Orders are full for two years, and the hardest part has been finding people with the right skills."),
    subject(["What happened when the office tried a four-day week", "The office is back, but only on Tuesdays", "{town} turns its tallest office into workshops"],
        "A year into the experiment, managers and staff agree on more than either side had expected."),
    subject(["Markets rally as shipping costs fall", "The quiet week that rattled the markets", "Small savers return to the markets"],
        "Traders had braced for bad news. What they got instead has sent analysts back to their models."),
    subject(["Telescope finds water around a distant world", "A school telescope in {town} spots a new comet", "The first pictures from the largest telescope yet"],
        "The signal was so faint that the team spent six months trying to prove it wrong before telling anyone."),
    subject(["Whales return to the bay off {town}", "Whales have dialects, a long study finds", "How whales find their way across an ocean"],
        "Thirty years of underwater recordings are changing what biologists thought they knew."),
    subject(["Fossil found on a {town} beach is new to science", "A tiny fossil rewrites the story of flight", "The fossil that sat mislabelled for a century"],
        "It fits in the palm of a hand, and it is some forty million years older than it ought to be."),
    subject(["Solar panels outshine coal for the first time", "A solar cell as thin as paper leaves the lab", "{town} floats a solar farm on its reservoir"],
        "Engineers say that making the power is now the easy part. Keeping it until nightfall comes next."),
    subject(["Last-minute goal sends {town} to the cup final", "Part-timers stun the holders in the cup", "Ten moments that made this year’s cup"],
        "They were given no chance at half-time. By the final whistle even the visiting fans were on their feet."),
    subject(["Marathon record falls in driving rain", "At 74, a first marathon and no plans to stop", "{town} marathon draws its largest field"],
        "The pace looked reckless at halfway, and the closing miles will be talked about for years."),
    subject(["Qualifier reaches the tennis final in five sets", "The slow death of the tennis volley", "Grass-court tennis comes back to {town}"],
        "Coaches point to patience, new strings and a generation that grew up studying every point on video."),
    subject(["Solo sailing race is won by eleven minutes", "{town} to host the world sailing finals", "The sailing boats that barely touch the water"],
        "After weeks of planning, everything turned on a shift in the wind that only one crew saw coming."),
    subject(["A film shot on one street takes the top prize", "Lost silent film turns up in a {town} attic", "The twelve films to see this season"],
        "Made for almost nothing and nearly never shown, the year’s great surprise is filling cinemas."),
    subject(["Museum finds a second painting under the first", "{town} museum reopens with its doors wide open", "A night at the museum, with the people who mend it"],
        "Conservators spent four years on the work, and visitors can now see what they uncovered."),
    subject(["The debut novel that everyone is lending out", "Is the very long novel making a comeback?", "A novel set in {town} wins the readers’ prize"],
        "Turned down by nineteen publishers, it found its audience one bookshop at a time."),
    subject(["An orchestra takes to the night train", "{town} youth orchestra earns a standing ovation", "What an orchestra hears that you do not"],
        "The players wanted new listeners, so they left the concert hall and went looking for them."),
    subject(["The simple habit that improves your sleep", "Later school bells give {town} pupils more sleep", "What a week of short sleep does to memory"],
        "A study of forty thousand nights suggests that regular hours matter more than long ones."),
    subject(["How much walking is enough?", "Doctors in {town} start to prescribe walking", "Walking meetings are on the march"],
        "The benefits begin sooner than most people think, and no special shoes are required."),
    subject(["New hospital opens its doors in {town}", "The hospital that halved its waiting list", "Why hospital gardens are growing again"],
        "Nurses drew up the plan themselves, and other wards are now coming to see how it was done."),
    subject(["Pollen season arrives three weeks early", "A forecast for pollen, street by street", "{town} plants trees with less pollen"],
        "A mild winter is to blame, say researchers, who have some practical advice for the weeks ahead."),
    subject(["The sleeper train is back, and it is sold out", "Seven train journeys worth the window seat", "A slow train to {town}, and no regrets"],
        "It takes four times as long as flying. For a growing number of passengers, that is the point."),
    subject(["The island with one road and no hurry", "Wanted: a keeper for an island lighthouse", "A new ferry links {town} to its island"],
        "The boat comes twice a week when the weather allows, and few who step off it are keen to leave."),
    subject(["A mountain trail reopens after ten years", "Hut to hut along the high mountain route", "The mountain above {town} gets its first snow"],
        "Volunteers carried every plank up by hand. The view from the top repays the early start."),
    subject(["How to spend a weekend in {town}", "Ten weekend escapes without a car", "The case for a weekend with no plans"],
        "Start at the market, follow the river, and leave the afternoon free for getting pleasantly lost."),
    subject(["The bread that takes three days and is worth it", "Why {town} queues at dawn for bread", "Old grains are changing our daily bread"],
        "Flour, water, salt and a good deal of waiting: bakers explain what makes the difference."),
    subject(["Five soups for the first cold evening", "One pot, one hour, and the best soup of the year", "The soup kitchen that became {town}’s top table"],
        "Cheap, forgiving and better the next day, it is the dish that cooks make for themselves."),
    subject(["A bumper apple harvest, and too few pickers", "The hunt for a lost apple ends in {town}", "Beyond the pie: new ways with an apple"],
        "Growers have not seen a season like it, and some forgotten varieties are back on the stalls."),
    subject(["The twelve-seat restaurant with a year-long wait", "A restaurant with no menu and no bin", "{town} gets the restaurant it deserves"],
        "The kitchen buys whatever the boats and farms have that morning, and decides the rest at noon."),
];
